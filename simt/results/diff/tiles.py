"""Which tiles differ between two runs, bit for bit, and by how much."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from simt.launch.tile_spec import Tolerance
from simt.results.elements import compare_elements
from simt.results.run import Run
from simt.results.tiles import TileRecord


@dataclass(frozen=True, kw_only=True)
class TileDiff:
    name: str
    status: str  # "same", "changed", "shape", "only_a" or "only_b"
    message: str
    changed: int = 0  # elements that have another value, or that only one run wrote
    first: tuple[int, ...] | None = None
    largest: float = 0.0  # finite difference


def tile_diffs(a: Run, b: Run) -> Iterator[TileDiff]:
    """In stage order. A tile that the runs name differently, as an RTL trace does, goes by its debug slot."""
    first, second = a.tile_records, b.tile_records
    seen: set[tuple[str, str]] = set()
    for name in sorted(first.keys() & second.keys(), key=list(first).index):
        seen.add((first[name].alias_of or name, second[name].alias_of or name))
    for name, tile in a.own_tiles.items():
        partners = sorted(new for old, new in seen if old == name)
        for new in [name] if name in partners else partners:
            yield tile_diff(name if new == name else f"{name} -> {new}", tile, second[new])
        if not partners:
            yield TileDiff(name=name, status="only_a", message=f"only in A ({tile.form})")
    for name, tile in b.own_tiles.items():
        if all(name != new for _, new in seen):
            yield TileDiff(name=name, status="only_b", message=f"only in B ({tile.form})")


def tile_diff(name: str, a: TileRecord, b: TileRecord) -> TileDiff:
    forms = f"{a.form} -> {b.form}"
    if (elements := compare_elements(b, a, Tolerance(0.0))) is None:
        return TileDiff(name=name, status="shape", message=forms)
    old, new = elements.want, elements.got
    changed = elements.wrong | elements.unwritten
    is_retyped = a.typed and b.typed and a.form != b.form
    if not changed.any():
        status, message = (
            ("changed", f"{forms}, with the same values") if is_retyped else ("same", "the same")
        )
        return TileDiff(name=name, status=status, message=message)
    first = tuple(int(index) for index in np.unravel_index(changed.argmax(), changed.shape))
    parts = [forms] * is_retyped + [f"{changed.sum():,} of {changed.size:,} elements changed"]
    if (both := changed & old.written & new.written).any():
        read_as = "" if a.typed or b.typed else " as fp32"
        parts.append(f"largest difference {elements.difference[both].max():.3g}{read_as}")
    if (old.written != new.written).any():
        parts.append(f"elements written {old.written.sum():,} -> {new.written.sum():,}")
    return TileDiff(
        name=name,
        status="changed",
        message=", ".join(parts),
        changed=int(changed.sum()),
        first=first,
        largest=elements.error,
    )
