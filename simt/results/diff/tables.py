"""A `RunDiff` as tables of text, for the terminal and for a page alike."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from simt.results.diff.cycles import CountDiff
from simt.results.diff.runs import RunDiff, percent_text
from simt.results.diff.settings import DATA_GROUPS, SettingDiff
from simt.results.records.sampling import ABOUT
from simt.results.run import cycles_text, mark_of

_FIGURES = ("A", "B", "change", "")
_HASH_DIGITS = 12


class DiffTable(NamedTuple):
    heading: Sequence[str]
    rows: Sequence[Sequence[str]]
    figures: range = range(0)  # the columns that hold numbers
    left_out: int = 0


def diff_tables(diff: RunDiff, top: int = 10) -> list[DiffTable]:
    """Those that have rows. Causes and lines are cut to the `top` largest changes, unless that is 0."""
    return [table for table in _tables(diff, top or None) if table.rows]


def _tables(diff: RunDiff, top: int | None) -> Iterator[DiffTable]:
    yield DiffTable(("differs in", "", "A", "B"), [_setting(setting) for setting in diff.settings])
    totals = [[total.name.replace("_", " "), *_figures(diff, total)] for total in diff.totals]
    for row in totals:
        if row[0] == "cycles":
            row[1:3] = cycles_text(diff.a), cycles_text(diff.b)
            row[-1] = "within the bounds" if diff.is_within_bounds else row[-1]
    yield DiffTable(("total", *_FIGURES), totals, range(1, 5))
    stages = [[s.name, *_figures(diff, s), *_figures(diff, s.elapsed or s)[:2]] for s in diff.stages]
    yield DiffTable(("warp cycles by stage", *_FIGURES, "elapsed in A", "in B"), stages, range(1, 7))
    for title, counts in ("cause", diff.causes), ("line", diff.lines):
        changed = [count for count in counts if count.change]
        rows = [[count.name, *_figures(diff, count), count.text] for count in changed[:top]]
        yield DiffTable(
            (f"warp cycles by {title}", *_FIGURES, ""), rows, range(1, 5), len(changed) - len(rows)
        )
    tiles = [
        [tile.name, tile.message + (f", first at {list(tile.first)}" if tile.first else "")]
        for tile in diff.tiles
    ]
    yield DiffTable(("tile", ""), tiles)


def _setting(setting: SettingDiff) -> list[str]:
    values = ["-" if value is None else str(value) for value in (setting.a, setting.b)]
    if setting.group in DATA_GROUPS or (setting.group, setting.name) == ("program", "sha256"):
        values = [value[:_HASH_DIGITS] for value in values]
    return [setting.group, setting.name, *values]


def _figures(diff: RunDiff, count: CountDiff) -> list[str]:
    both = [
        "-" if each is None else f"{mark_of(run) * count.is_estimate}{each:,}"
        for run, each in ((diff.a, count.a), (diff.b, count.b))
    ]
    about = ABOUT * count.is_estimate
    if not count.change:
        return [*both, f"{about}0", ""]
    return [*both, f"{about}{count.change:+,}", percent_text(count)]
