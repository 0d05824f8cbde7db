"""Gives each shared tile the layout that suits its uses, and its address.

Shared memory is fast only when lane l touches a word whose number is l modulo the lanes.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from simt.lang.ir.buffers import Buffer, Placement
from simt.lang.ir.elements import axis_along, reads_of
from simt.lang.ir.kernel import KernelIr
from simt.lang.ir.statements import (
    Formula,
    MatrixProduct,
    MxProduct,
    MxStore,
    Reduction,
    Statement,
    TileAssign,
    UnitCopy,
    UnitProduct,
    axis_indices,
    step_index,
    walk,
)
from simt.lang.ir.values import Scalar
from simt.lang.passes.products import fits_tensor_cores
from simt.support.errors import SimtError
from simt.target.addresses import SHARED_BASE
from simt.target.config import Config

_FOR_DMA = "dma"


def _lanes_along(formula: Formula, moving: Scalar) -> Iterator[tuple[Buffer, str]]:
    """Wishes that neighbours along `moving` be neighbours in memory."""
    for buffer, index in reads_of(formula):
        if (axis := axis_along(index, moving)) is not None:
            yield buffer, "column" if axis == len(buffer.shape) - 2 else "row"


def _as_operand(formula: Formula, step: Scalar) -> Iterator[tuple[Buffer, str]]:
    for buffer, index in reads_of(formula):
        if buffer.dtype.size == 2 and (axis := axis_along(index, step)) is not None:
            yield buffer, "operand_column" if axis == len(buffer.shape) - 2 else "operand_row"


def _wishes(kernel: KernelIr, statement: Statement) -> Iterator[tuple[Buffer, str]]:
    if isinstance(statement, UnitProduct):
        yield from ((window.buffer, "blocked") for window, _ in statement.windows())
    elif isinstance(statement, UnitCopy):
        yield statement.near.buffer, _FOR_DMA
    elif isinstance(statement, MxProduct | MxStore) and statement.result:
        yield statement.result.buffer, _FOR_DMA
    elif isinstance(statement, TileAssign):
        fold, axes = statement.fold, axis_indices(statement.target.shape)
        if isinstance(fold, Reduction):
            yield from _lanes_along(fold.term, axes[-1])
        elif isinstance(fold, MatrixProduct) and fits_tensor_cores(kernel, statement):
            for side, axis in zip((fold.left, fold.right), axes, strict=True):
                if kernel.block.config["tensor.input"] == "fp16":
                    yield from _as_operand(side, step_index(fold.length))
                yield from _lanes_along(side, axis)
            if kernel.block.lanes == 8:
                yield statement.target.buffer, "accumulator"


def _wishes_of_fmas(statement: Statement, wishes: Mapping[Buffer, list[str]]) -> Iterator[tuple[Buffer, str]]:
    """Lanes lie along the target's layout, so they step through one operand and agree on the other."""
    if isinstance(statement, TileAssign) and isinstance(statement.fold, MatrixProduct):
        target, axes = statement.target, axis_indices(statement.target.shape)
        layout = target.buffer.layout or _best(wishes.get(target.buffer, []))
        minor = len(target.buffer.shape) - (2 if layout == "column" else 1)
        for side, axis in zip((statement.fold.left, statement.fold.right), axes, strict=False):
            if axis_along(target.spot.index, axis) == minor:
                yield from _lanes_along(side, axis)


def _best(wishes: list[str]) -> str:
    """An operand is read many times over, so its wish counts before a result's. Gemmini has no choice."""
    if "blocked" in wishes or _FOR_DMA in wishes or not wishes:
        return "blocked" if "blocked" in wishes else "row"
    as_operand = [wish for wish in wishes if wish.startswith("operand")]
    return Counter(as_operand or [wish for wish in wishes if wish != "accumulator"] or wishes).most_common(1)[
        0
    ][0]


def _placements(kernel: KernelIr) -> dict[Buffer, Placement]:
    wishes: defaultdict[Buffer, list[str]] = defaultdict(list)
    for statement in walk(kernel.body):
        for buffer, wish in _wishes(kernel, statement):
            wishes[buffer].append(wish)
    if kernel.block.core.relies_on_fmas:
        for statement in walk(kernel.body):
            for buffer, wish in _wishes_of_fmas(statement, wishes):
                wishes[buffer].append(wish)
    geometry = kernel.block.geometry
    row_bytes = max(4 * geometry.lanes, 32, geometry.unit_row_bytes)
    placements, end = {}, SHARED_BASE
    products = (each for each in walk(kernel.body) if isinstance(each, MxProduct))
    in_upper_half = {each.right.codes.buffer for each in products if each.right.tables}  # as fp6 needs
    for buffer in (each for each in kernel.buffers if each.is_shared):
        address = SHARED_BASE + -(-(end - SHARED_BASE) // row_bytes) * row_bytes
        if {"blocked", _FOR_DMA} & {*wishes[buffer]}:  # the unit can address only whole rows
            address += -address % geometry.unit_row_bytes
        if buffer in in_upper_half:
            address = max(address, SHARED_BASE + 512 * kernel.block.config["smem.size_kib"])
        placed = Placement(buffer, address, buffer.layout or _best(wishes[buffer]), geometry)
        placements[buffer] = placed = placed if placed.is_possible else replace(placed, layout="row")
        end = address + placed.size
    return placements


def has_room(kernel: KernelIr) -> bool:
    limit = SHARED_BASE + 1024 * kernel.block.config["smem.size_kib"]
    return all(each.address + each.size <= limit for each in _placements(kernel).values())


def place_tiles(kernel: KernelIr) -> KernelIr:
    placements = _placements(kernel)
    _check_fit(list(placements.values()), kernel.block.config["smem.size_kib"])
    return replace(kernel, placements=_over_banks(placements, kernel.block.config))


def _over_banks(placements: dict[Buffer, Placement], config: Config) -> dict[Buffer, Placement]:
    """One bank cannot feed all the tensor cores, so each operand starts one, while the last is free."""
    size = config["smem.size_kib"] * 1024
    bank, shift, spread = size // config["smem.banks"], 0, {}
    end = max((each.address + each.size - SHARED_BASE for each in placements.values()), default=0)
    for buffer, placed in placements.items():
        gap = -(placed.address - SHARED_BASE + shift) % bank
        if placed.step_axis is not None and end + shift + gap <= size - bank:
            shift += gap
        spread[buffer] = replace(placed, address=placed.address + shift)
    return spread


def _check_fit(placements: list[Placement], limit_kib: int) -> None:
    ends = [each.address + each.size - SHARED_BASE for each in placements]
    if over := [each for each, end in zip(placements, ends, strict=True) if end > limit_kib * 1024]:
        largest = sorted(placements, key=lambda each: -each.size)[:8]
        usage = ", ".join(f"{each.buffer.name} {each.size / 1024:g}" for each in largest)
        raise SimtError(
            f"shared memory needs {ends[-1] / 1024:g} KiB ({usage}), but a block has {limit_kib} KiB",
            str(over[0].buffer.place),
            "use smaller tiles, or a machine with a larger smem.size_kib",
        )
