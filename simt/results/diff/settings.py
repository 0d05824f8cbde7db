"""What two runs were given differently: machine, parameters, options and program."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from simt.results.run import Run
from simt.results.saving import json_bytes

_NOT_SETTINGS = ("format", "description")
DATA_GROUPS = ("inputs", "loads")  # each value is a hash
_OPEN_GROUPS = ("params", "defines", *DATA_GROUPS)  # in which a missing name was not given


@dataclass(frozen=True)
class SettingDiff:
    """A parameter, macro, input or load that only one run has is None in the other."""

    group: str  # "config", "params", "defines", "inputs", "loads", "options" or "program"
    name: str
    a: Any
    b: Any


def setting_diffs(a: Run, b: Run) -> Iterator[SettingDiff]:
    """Of the settings that both runs record."""
    ours, theirs = _groups(a), _groups(b)
    for group, first in ours.items():
        second = theirs.get(group)
        if second is None:
            continue
        for name in {**first, **second}:
            is_known = group in _OPEN_GROUPS or (name in first and name in second)
            differs = is_known and _plain(first.get(name)) != _plain(second.get(name))
            if differs and not ((group, name) == ("program", "sha256") and is_same_code(a, b)):
                yield SettingDiff(group, name, first.get(name), second.get(name))


def unrecorded(run: Run, other: Run) -> Iterator[str]:
    """The settings that only `other` records, as a golden, an import or an earlier release keeps fewer."""
    ours = _groups(run)
    for group, settings in _groups(other).items():
        if group not in ours:
            yield from [f"its {group}"] if settings else []
        elif group not in _OPEN_GROUPS:
            yield from (name for name in settings if name not in ours[group])


def is_same_code(a: Run, b: Run) -> bool:
    """Whether both load the same bytes. Files also differ by their debug information, as after a comment."""
    if a.program.get("sha256") and a.program["sha256"] == b.program.get("sha256"):
        return True
    first, second = a.load_program(), b.load_program()
    return bool(first and second and (first.entry, first.segments) == (second.entry, second.segments))


def _groups(run: Run) -> dict[str, Mapping[str, Any]]:
    groups: dict[str, Mapping[str, Any]] = {}
    if run.config:
        groups["config"] = {key: value for key, value in run.config.items() if key not in _NOT_SETTINGS}
    if "defines" in run.options:
        groups |= {"params": run.params, "defines": run.options["defines"]}
        groups |= {group: run.options[group] for group in DATA_GROUPS if group in run.options}
        groups["options"] = {key: value for key, value in run.options.items() if key not in _OPEN_GROUPS}
    if run.program:
        known = {key: value for key, value in run.program.items() if value}
        groups["program"] = {"kernel": run.kernel, **known}
    return groups


def _plain(value: object) -> object:
    """A run in hand equals its folder, where JSON has made lists of tuples and text of infinities."""
    return json.loads(json_bytes({"": value}))
