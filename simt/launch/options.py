"""The options of a run, read from the keywords that a user gives."""

import reprlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, TypeAlias, get_args

from simt.launch.parameters import refuse_unknown
from simt.support.arguments import path_of, whole_number
from simt.support.arrays import Data, FilePath
from simt.support.errors import SimtError

ConfigSource: TypeAlias = FilePath | Mapping[str, Any]
Loads: TypeAlias = Mapping[Any, Data] | Sequence[tuple[int | str, Data]]
Reconverge: TypeAlias = Literal["auto", "manual"]

_EXAMPLES = {
    "settings": "{'cores': 1}",
    "params": "{'seqlen': 256}",
    "inputs": "{'x': x}",
    "arrays": "{'x': x}",
    "loads": "{0xA0000000: x}",
    "dumps": "{'c': '0xc0000000:f32:64x64'}",
    "defines": "{'N': 64}",
    "probes": "{'p': 'tile:f32:64x64@exp'}",
}


@dataclass(frozen=True, kw_only=True)
class JobOptions:
    """What decides a job: its machine, its program, the memory that it starts from and its tiles."""

    config: str | Path | Mapping[str, Any] = "radiance"
    settings: Mapping[str, object] = field(default_factory=dict)
    params: Mapping[str, object] = field(default_factory=dict)
    defines: Mapping[str, object] = field(default_factory=dict)
    include_dirs: Sequence[Path] = ()
    sources: Sequence[Path] = ()
    cflags: Sequence[str] = ()
    link_script: Path | None = None
    reconverge: Reconverge | None = None  # None leaves it to the kernel
    clang: FilePath | None = None
    inputs: Mapping[str, Data] = field(default_factory=dict)
    seed: int = 0
    loads: Sequence[tuple[int | str, Data]] = ()
    dumps: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """How a job is simulated, watched and stored."""

    out: Path | None = None
    max_cycles: int | None = None
    functional: bool = False
    sample: bool = False
    strict: bool = True
    sanitize: bool = False
    profile: bool = True
    trace: bool | Mapping[str, object] = False
    probes: Mapping[str, str] = field(default_factory=dict)
    stop_at: int | str | None = None
    jitter: int | None = None
    against_trace: Path | None = None

    def __post_init__(self) -> None:
        if self.sample and (self.functional or self.jitter is not None):
            flag = "--functional" if self.functional else "--jitter"
            raise SimtError(f"a run with {flag} has no true cycles to estimate", "--sample", "leave one out")


JOB_OPTIONS = tuple(each.name for each in fields(JobOptions))
RUN_OPTIONS = tuple(each.name for each in fields(RunOptions))
_NEVER_NONE = ("config", "seed", "profile")  # for the others, None is the default


def read_options(**given: Any) -> tuple[JobOptions, RunOptions]:
    """Keywords of `simt.run` as a user gives them, checked."""
    refuse_unknown("option", given, JOB_OPTIONS + RUN_OPTIONS, "a run")
    checked = {
        name: _checked(name, value)
        for name, value in given.items()
        if value is not None or name in _NEVER_NONE
    }
    return (
        JobOptions(**{name: checked[name] for name in JOB_OPTIONS if name in checked}),
        RunOptions(**{name: checked[name] for name in RUN_OPTIONS if name in checked}),
    )


def _checked(option: str, value: Any) -> Any:
    match option:
        case "config" if not isinstance(value, str | Mapping):
            return path_of(option, value)
        case "out" | "link_script" | "against_trace":
            return path_of(option, value)
        case "include_dirs":
            return tuple(path_of("an include folder", each) for each in listed(value))
        case "sources":
            return tuple(path_of("a source", each) for each in listed(value))
        case "cflags":
            value = listed(value)
            if not all(isinstance(each, str) for each in value):
                raise SimtError(
                    f"cflags cannot be {reprlib.repr(value)}", cure="give a list, such as ['-O3']"
                )
            return tuple(value)
        case "reconverge":
            return checked_reconverge(value)
        case "seed":
            return whole_number("the seed", value, 0, 2**32 - 1)
        case "jitter":
            return whole_number("the jitter seed", value, 0, 2**32 - 1)
        case "max_cycles":
            return whole_number("the cycle limit", value, 1, 2**60)
        case "loads":
            return _load_pairs(value)
        case "functional" | "sample" | "strict" | "sanitize" | "profile":
            return bool(value)
        case "settings" | "params" | "defines" | "inputs" | "dumps" | "probes":
            require_mappings(**{option: value})
    return value


def listed(value: Any) -> list[Any]:
    """An option that may be repeated also takes one value by itself."""
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str | bytes) else [value]


def checked_reconverge(value: Any) -> Any:
    if not isinstance(value, str) or value not in get_args(Reconverge):
        raise SimtError(f"reconverge cannot be {reprlib.repr(value)}", cure="give auto or manual")
    return value


def _load_pairs(loads: Loads) -> list[tuple[int | str, Data]]:
    if isinstance(loads, Mapping):
        return list(loads.items())
    pairs = list(loads) if isinstance(loads, Iterable) else [loads]
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
        raise _not_a_mapping("loads", loads)
    return pairs


def _not_a_mapping(option: str, value: object) -> SimtError:
    return SimtError(
        f"{option} cannot be {reprlib.repr(value)}", cure=f"give a dict, such as {_EXAMPLES[option]}"
    )


def require_mappings(**options: object) -> None:
    for option, value in options.items():
        if value is not None and not isinstance(value, Mapping):
            raise _not_a_mapping(option, value)
