"""Options that several commands share. Each is named after the API's keyword that it feeds."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

from simt.support.errors import SimtError

Command = TypeVar("Command", bound=Callable[..., Any])


def pairs(_: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> list[tuple[str, str]]:
    result = []
    for text in texts:
        name, equals, value = text.partition("=")
        if not name or not equals:
            flag = option.opts[0]
            raise SimtError(f"cannot read '{text}'", flag, f"write {flag} {option.metavar}")
        result.append((name, value))
    return result


def last_wins(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    return dict(pairs(context, option, texts))


def each_once(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    result: dict[str, str] = {}
    for name, value in pairs(context, option, texts):
        if name in result:
            raise SimtError(f"'{name}' is given twice", option.opts[0], "give each name once")
        result[name] = value
    return result


def _macros(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, str | None]:
    return {name: value if equals else None for name, equals, value in (t.partition("=") for t in texts)}


def repeated(*names: str, metavar: str, help: str, callback: Any = None) -> Callable[[Command], Command]:
    return click.option(*names, metavar=metavar, help=help, callback=callback, multiple=True)


def _flag(name: str, help: str) -> Callable[[Command], Command]:
    return click.option(name, is_flag=True, help=help)


def _negated(_: click.Context, __: click.Parameter, is_given: bool) -> bool:
    return not is_given


# By the keyword of `simt.run` that each feeds, in the order of --help.
_RUN_OPTIONS: dict[str, Callable[[Any], Any]] = {
    "config": click.option(
        "--config", default="radiance", metavar="NAME|FILE", help="The machine [radiance]."
    ),
    "settings": repeated(
        "--set", "settings", metavar="KEY=VALUE", callback=last_wins, help="One config value."
    ),
    "params": repeated("-p", "params", metavar="NAME=VALUE", callback=last_wins, help="A kernel parameter."),
    "defines": repeated("-D", "defines", metavar="NAME[=VALUE]", callback=_macros, help="Define a macro."),
    "include_dirs": repeated("-I", "include_dirs", metavar="DIR", help="Look for headers in DIR."),
    "clang": click.option("--clang", metavar="PATH", help="Compile with this clang, not the bundled one."),
    "inputs": repeated(
        "--input", "inputs", metavar="NAME=FILE", callback=each_once, help="A kernel's named input."
    ),
    "seed": click.option("--seed", default=0, metavar="N", help="The seed of the random inputs [0]."),
    "loads": repeated(
        "--load",
        "loads",
        metavar="WHERE[:DTYPE]=FILE",
        callback=pairs,
        help="Put a .npy or raw file at an address, a symbol or a section. DTYPE converts its elements.",
    ),
    "dumps": repeated(
        "--dump",
        "dumps",
        metavar="NAME=WHERE:DTYPE:SHAPE",
        callback=each_once,
        help="Keep memory as a tile, such as c=0xc0000000:f32:256x256.",
    ),
    "max_cycles": click.option(
        "--max-cycles", type=float, metavar="N", help="Stop with a timeout after N cycles."
    ),
    # Not flag_value=False, whose default differs between releases of click.
    "profile": click.option(
        "--no-profile", "profile", is_flag=True, callback=_negated, help="Keep no profile, for speed."
    ),
    "functional": _flag("--functional", "Compute results only, with no timing."),
    "strict": _flag("--strict", "Follow the hardware at branches that lack split and join."),
    "sanitize": _flag("--sanitize", "Look for races, and for stray, stale and uninitialised accesses."),
    "probes": repeated(
        "--probe",
        "probes",
        metavar="NAME=WHERE:DTYPE:SHAPE@POINT",
        callback=each_once,
        help="Keep memory as a tile at each pass of a stage's end or a symbol [every stage's end].",
    ),
    "stop_at": click.option(
        "--stop-at", metavar="CYCLE|POINT", help="Stop there, and show registers and masks."
    ),
    "jitter": click.option(
        "--jitter", type=int, metavar="SEED", help="Delay warps and memory at random, to expose races."
    ),
}


def _taking(keywords: Sequence[str]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for keyword in reversed(keywords):
            command = _RUN_OPTIONS[keyword](command)
        return command

    return decorate


def run_options(*, without: Sequence[str] = ()) -> Callable[[Command], Command]:
    """The options of `simt run`, but for --out, the two of tracing, and the keywords in `without`."""
    return _taking([keyword for keyword in _RUN_OPTIONS if keyword not in without])


def program_options(command: Command) -> Command:
    """What decides the program that a kernel turns into."""
    return _taking(["config", "settings", "params", "defines", "include_dirs", "clang"])(command)
