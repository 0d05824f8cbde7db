"""cases.toml: the runs that a folder of goldens holds still."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from simt.launch.finding import builtin_names
from simt.launch.options import JOB_OPTIONS, RUN_OPTIONS, RunOptions, listed, read_options
from simt.regression.change import Allowance
from simt.results.folder import CASES
from simt.support.errors import SimtError, suggest
from simt.support.reading import decode_text, read_input
from simt.target.config import config_names
from simt.toolchain.cflags import anchored

_NAME = re.compile(r"\w[\w.-]{0,199}")
_FOR_A_RUN_FOLDER = ("out", "trace")
_KEYS = {"kernel", "allow", *JOB_OPTIONS, *RUN_OPTIONS}.difference(_FOR_A_RUN_FOLDER)
_SWITCHES = [each.name for each in fields(RunOptions) if each.type is bool]


@dataclass(frozen=True)
class Case:
    arguments: Mapping[str, Any]  # of `simt.run`
    allowance: Allowance


def read_cases(folder: Path) -> dict[str, Case]:
    file = folder / CASES
    if not os.path.lexists(file):
        cure = 'give the folder that holds it, or write one there, such as: small = { kernel = "k.py" }'
        raise SimtError(f"there is no {CASES}", str(folder), cure)
    try:
        tables = tomllib.loads(decode_text(read_input(file, "list of cases", limit_mib=1)))
    except (ValueError, RecursionError) as error:
        raise SimtError(f"not valid TOML: {error}", str(file), "correct that line") from None
    if not tables:
        raise SimtError("there are no cases", str(file), 'add one, such as: small = { kernel = "k.py" }')
    cases: dict[str, Case] = {}
    by_folder = {CASES: CASES}
    for name, table in tables.items():
        with naming_case(name, folder):
            if not (name.isidentifier() or _NAME.fullmatch(name)):
                raise SimtError("this cannot name a folder", cure="use letters, digits, '_', '-' and '.'")
            # Some file systems ignore case, and a final dot.
            key = name.casefold().rstrip(".")
            if key in by_folder:
                raise SimtError(f"its folder could be taken for '{by_folder[key]}'", cure="rename it")
            by_folder[key] = name
            cases[name] = _case(name, table, folder)
    return cases


@contextmanager
def naming_case(name: str, folder: Path) -> Iterator[None]:
    try:
        yield
    except SimtError as error:
        place = error.place or str(folder / CASES)
        raise SimtError(f"case '{name}': {error.cause}", place, error.cure) from error


def _case(name: str, table: object, folder: Path) -> Case:
    if not isinstance(table, dict):
        raise SimtError("it is not a table", cure='put each key under a case: [small], then kernel = "k.py"')
    for key, value in table.items():
        if key in _FOR_A_RUN_FOLDER:
            raise SimtError(f"'{key}' is for a run folder, and a case leaves none", cure="leave it out")
        if key not in _KEYS:
            cure = f"write allow = {{ {key} = ... }}" if key in Allowance.names() else suggest(key, _KEYS)
            raise SimtError(f"unknown key '{key}'", cure=cure)
        if key in _SWITCHES and not isinstance(value, bool):
            raise SimtError(f"{key} cannot be {value!r}", cure="write true or false, without quotes")
    arguments = {"kernel": name, **table}
    allowance = _allowance(arguments.pop("allow", {}))
    read_options(**{key: value for key, value in arguments.items() if key != "kernel"})
    return Case({key: _located(key, value, folder) for key, value in arguments.items()}, allowance)


def _allowance(table: object) -> Allowance:
    if not isinstance(table, dict):
        raise SimtError(f"allow cannot be {table!r}", cure="write allow = { tolerance = 1e-5, cycles = 2 }")
    for key in table:
        if key not in Allowance.names():
            raise SimtError(f"unknown key 'allow.{key}'", cure=suggest(key, Allowance.names()))
    return Allowance(**table)


def _located(key: str, value: Any, folder: Path) -> Any:
    """An argument, with each path in it taken from `folder`."""

    def path(given: object) -> object:
        return folder / given if isinstance(given, str) else given

    match key, value:
        case "kernel" | "config", str():
            if value in (builtin_names() if key == "kernel" else config_names()):
                return value
            # `run` has better words for a mistyped built-in, and also looks in the working and home folders.
            is_for_run = re.fullmatch(r"[\w-]+|~.*", value) or os.path.lexists(value)
            return value if is_for_run and not os.path.isfile(folder / value) else folder / value  # noqa: PTH113
        case "clang", str() if Path(value).name != value:
            return folder.absolute() / value
        case "link_script" | "against_trace", _:
            return path(value)
        case "cflags", _:
            return anchored(listed(value), folder)
        case "include_dirs" | "sources", _:
            return [path(each) for each in listed(value)]
        case "inputs" | "loads", dict():
            return {name: path(data) for name, data in value.items()}
        case "loads", list():
            return [(where, path(data)) for where, data in value]
    return value
