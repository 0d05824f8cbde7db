"""What the page says of a run and of each tile. All of it is the check's judgement."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from simt.results.check import Against, check, open_reference, reference_tiles
from simt.results.run import Run
from simt.results.tile_checks import Check, Comparison, check_own_references, own_reference
from simt.results.tiles import TileRecord


@dataclass(frozen=True, eq=False)
class ListedTile:
    name: str
    message: str
    got: TileRecord | None
    want: TileRecord | None = None
    check: Check | None = None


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
    else:
        reference = open_reference(run, against)
        comparison = check(run, reference)
        wanted = {want.name: want for want in reference_tiles(run, reference)}
        source = _name_of(against)
        tiles = _with_own_failures(list(_listed(run, comparison, wanted, "not in the reference")), run, own)
    verdict = {
        "word": _word(run, comparison),
        "tone": "bad" if not comparison else "warn" if run.stopped else "good",
        "text": _text(run, comparison),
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


def _text(run: Run, comparison: Comparison) -> str:
    if not comparison:
        return str(comparison)
    return "\n".join(
        filter(None, [run.message, str(comparison) if comparison.checks else "no tile was checked"])
    )


def _name_of(against: Against) -> str:
    if isinstance(against, Run):
        return f"another run of {against.kernel}"
    return "the arrays that were given" if isinstance(against, Mapping) else os.fspath(against)


def _listed(
    run: Run, comparison: Comparison, wanted: Mapping[str, TileRecord | None], why_unchecked: str
) -> Iterator[ListedTile]:
    checks = comparison.checks
    seen_as_slot = {tile.alias_of for name, tile in run.tile_records.items() if name in checks}
    for name in dict.fromkeys([*run.tile_records, *checks]):
        got = run.tile_records.get(name)
        if name in checks:
            yield ListedTile(name, checks[name].message, got, wanted[name], checks[name])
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
