"""What the page says of a run and of each tile. All of it is the check's judgement."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from simt.results.check import Against, check, open_reference, reference_tiles
from simt.results.records.writers import NO_STORE
from simt.results.run import Run
from simt.results.tile_checks import Check, Comparison, check_own_references, own_reference
from simt.results.tiles import TileRecord

_FAILED_ASSERT = re.compile(r"^.*:\d+: assertion failed: .*", re.MULTILINE)
_MAX_ASSERTS = 5


@dataclass(frozen=True, eq=False)
class ListedTile:
    name: str
    message: str
    got: TileRecord | None
    want: TileRecord | None = None
    check: Check | None = None
    is_unfinished: bool = False  # the run was stopped, so an element that it had not written is no failure
    slots: Sequence[str] = ()  # debug slots that repeat it, and were checked too

    @property
    def passed(self) -> bool | None:
        if self.check is None or (self.is_unfinished and self.check.status == "unwritten"):
            return None
        return bool(self.check)


def judge(run: Run, against: Against | None) -> tuple[dict[str, Any], list[ListedTile]]:
    """The verdict, and the tiles to list under it."""
    # Stored checks may be an earlier release's, and so disagree with the elements that are marked now.
    own = check_own_references(run.tile_records).checks if run.checks else {}
    if against is None:
        comparison = run.comparison(own.values(), run.problems(may_stop=True))
        wanted = {name: own_reference(run.tile_records[name]) for name in own}
        source = "the kernel's own references" if own else None
        tiles = list(_listed(run, comparison, wanted, "no reference"))
        if run.status == "mismatch":  # its problem names the failed tile already
            comparison = replace(comparison, checks={})
        if run.stopped:
            tiles = [_checked_so_far(tile) for tile in tiles]
            source = "the kernel's own references" if any(tile.want for tile in tiles) else None
    else:
        reference = open_reference(run, against)
        comparison = check(run, reference)
        wanted = {want.name: want for want in reference_tiles(run, reference)}
        source = _name_of(against)
        tiles = _with_own_failures(list(_listed(run, comparison, wanted, "not in the reference")), run, own)
    verdict = {
        "word": _word(run, comparison),
        "tone": "bad" if not comparison else "warn" if run.stopped else "good",
        "asserts": [] if comparison else _FAILED_ASSERT.findall(run.console)[:_MAX_ASSERTS],
        "text": _text(run, comparison, tiles),
        "reference": source,
        "notInReference": comparison.unchecked,
    }
    return verdict, tiles


def _word(run: Run, comparison: Comparison) -> str:
    if (status := comparison.status_after("ok" if run.stopped else run.status)) != "ok":
        return status
    if count := len(run.findings):
        return f"{count:,} finding{'s' * (count > 1)}"
    return "stopped" if run.stopped else "ok"


def _text(run: Run, comparison: Comparison, tiles: Sequence[ListedTile]) -> str:
    so_far = _progress(run, [tile for tile in tiles if tile.is_unfinished])
    if not comparison:
        return "\n".join([str(comparison), *so_far])
    checked = so_far or [str(comparison) if comparison.checks else "no tile was checked"]
    return "\n".join(filter(None, [run.message, *checked]))


def _checked_so_far(tile: ListedTile) -> ListedTile:
    """What a stopped run has stored in a tile, against what the kernel expects there at its end."""
    got, want = tile.got, tile.got and own_reference(tile.got)
    if got is None or want is None:
        return tile
    if got.writers is not None:
        got = replace(got, written=got.written & (got.writers["cycle"] != NO_STORE).reshape(got.values.shape))
    so_far = check_own_references({got.name: got}).checks[got.name]
    message = so_far.message.replace("never written", "not written yet")
    if so_far.status == "unwritten" and (count := int(got.written.sum())):
        message = f"right so far: {count:,} of {got.written.size:,} are written"
    return ListedTile(tile.name, message, got, want, so_far, is_unfinished=True)


def _progress(run: Run, tiles: Sequence[ListedTile]) -> list[str]:
    if not tiles:
        return []
    words = {True: "right", False: "not as expected at the end", None: "not complete"}
    counts = {word: sum(tile.passed is state for tile in tiles) for state, word in words.items()}
    lines = ["tiles so far: " + ", ".join(f"{count} {word}" for word, count in counts.items() if count)]
    if first := next((tile for tile in tiles if tile.passed is False), None):
        lines += [f"the first that differs is '{first.name}': {first.message}", run.culprit(first.check)]
    return lines


def _name_of(against: Against) -> str:
    if isinstance(against, Run):
        return f"another run of {against.kernel}"
    return "the arrays that were given" if isinstance(against, Mapping) else os.fspath(against)


def _listed(
    run: Run, comparison: Comparison, wanted: Mapping[str, TileRecord | None], why_unchecked: str
) -> Iterator[ListedTile]:
    checks = comparison.checks
    seen_as_slot = {tile.alias_of for name, tile in run.tile_records.items() if name in checks}
    # A slot that repeats a named tile is listed only for a failure that the tile does not show.
    repeats = {
        name: tile.alias_of
        for name, tile in run.tile_records.items()
        if tile.alias_of
        and {name, tile.alias_of} <= checks.keys()
        and (checks[name] or not checks[tile.alias_of])
    }
    for name in dict.fromkeys([*run.tile_records, *checks]):
        got = run.tile_records.get(name)
        if name in checks and name not in repeats:
            slots = [slot for slot, named in repeats.items() if named == name]
            yield ListedTile(name, checks[name].message, got, wanted[name], checks[name], slots=slots)
        elif got and not got.alias_of and name not in seen_as_slot:
            yield ListedTile(name, why_unchecked, got)


def _with_own_failures(tiles: list[ListedTile], run: Run, own: Mapping[str, Check]) -> list[ListedTile]:
    """Another reference does not hide a tile that the kernel's own calls wrong."""
    failed = {tile.name for tile in tiles if tile.check is not None and not tile.check}
    hidden = {name: each for name, each in own.items() if not each and name not in failed}
    return [tile for tile in tiles if tile.check is not None or tile.name not in hidden] + [
        ListedTile(
            name,
            f"against the kernel's own reference: {each.message}",
            run.tile_records[name],
            own_reference(run.tile_records[name]),
            each,
        )
        for name, each in hidden.items()
    ]
