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
    first, second = a.own_tiles, b.own_tiles
    partners = {name: name for name in first if name in second}
    for slot, tile in a.tile_records.items():
        if other := b.tile_records.get(slot):
            old, new = tile.alias_of or slot, other.alias_of or slot
            if old not in second and new not in first:
                partners[old] = new
    for old, tile in first.items():
        if new := partners.get(old, ""):
            yield tile_diff(old if new == old else f"{old} -> {new}", tile, second[new])
        else:
            yield TileDiff(name=old, status="only_a", message=f"only in A ({tile.form})")
    matched = set(partners.values())
    for new, tile in second.items():
        if new not in matched:
            yield TileDiff(name=new, status="only_b", message=f"only in B ({tile.form})")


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
