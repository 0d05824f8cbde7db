"""On the terminal: who wrote an element, and the warps of a run that was cut short."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from simt import Run
from simt.cli.terminal import first_few, plain, say, say_table
from simt.support.errors import SimtError

_INDEX = re.compile(r"\s*-?\d{1,18}\s*(,\s*-?\d{1,18}\s*){0,31}")
_WARP = re.compile(r"(?:(\d{1,9}):)?(\d{1,9})")
_FLOAT_REGISTER = re.compile(r"f[tsa]?\d+")
_GROUPS_SHOWN = 16


def parse_index(text: str) -> tuple[int, ...]:
    if not _INDEX.fullmatch(text.strip("[]() ")):
        raise SimtError(f"cannot read '{text}'", "--element", "give an index for each axis, as in 3,17")
    return tuple(int(part) for part in text.strip("[]() ").split(","))


def say_warps(run: Run) -> None:
    """A line for each group of warps that are at the same place with the same lanes."""
    groups: dict[tuple[str, str], list[str]] = {}
    for warp in run.warps:
        groups.setdefault((_lanes(run, warp), _place(warp)), []).append(f"{warp['core']}:{warp['warp']}")
    rows = [(first_few(warps, 4, " "), lanes, place) for (lanes, place), warps in groups.items()]
    say_table([("core:warp", "lanes", "next instruction"), *rows[:_GROUPS_SHOWN]])
    if len(rows) > _GROUPS_SHOWN:
        say(f"  and {len(rows) - _GROUPS_SHOWN} more groups of warps")


def _place(warp: Mapping[str, Any]) -> str:
    return str(warp["place"]) + ("" if warp["barrier"] is None else f", once past barrier {warp['barrier']}")


def _lanes(run: Run, warp: Mapping[str, Any]) -> str:
    """From lane 0: `#` is on, `w` waits for a join, and `.` is off."""
    return "".join(
        "#" if warp["mask"] >> lane & 1 else "w" if warp["waiting_mask"] >> lane & 1 else "."
        for lane in range(run.config["lanes"])
    )


def find_warp(run: Run, text: str) -> Mapping[str, Any]:
    place = f"--warp {text}"
    if not (parts := _WARP.fullmatch(text)):
        raise SimtError(f"cannot read '{text}'", place, "write CORE:WARP, as in 0:3")
    if not run.warps:
        raise SimtError("no warp was running when this run ended", place, "run it again with --stop-at")
    wanted = int(parts[1] or 0), int(parts[2])
    if not (warp := next((w for w in run.warps if (w["core"], w["warp"]) == wanted), None)):
        cause = f"the run has no registers of core {wanted[0]}, warp {wanted[1]}"
        raise SimtError(cause, place, "choose one that 'simt inspect DIR' lists")
    return warp


def say_registers(run: Run, warp: Mapping[str, Any]) -> None:
    """Each register that is not zero, as one value if every lane has the same."""
    say(
        plain(f"core {warp['core']}, warp {warp['warp']}", "bold"), f": {_lanes(run, warp)} at {_place(warp)}"
    )
    rows = []
    for name, words in warp["registers"].items():
        if any(words):
            floats = np.array(words, np.uint32).view(np.float32)
            is_float = _FLOAT_REGISTER.fullmatch(name)
            cells = [f"{value:.6g}" for value in floats] if is_float else [f"{word:#x}" for word in words]
            rows.append([name, *(cells if len(set(words)) > 1 else [cells[0], *[""] * (len(words) - 1)])])
    say_table([["lane", *map(str, range(run.config["lanes"]))], *rows], right=True)
