"""The store that last wrote an element."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np

from simt.program import Program
from simt.results.records.sampling import ABOUT
from simt.results.records.writers import GEMMINI_LANE, NO_STORE, NOT_RECORDED, UNKNOWN_PC, UNKNOWN_WARP
from simt.results.tiles import TileRecord
from simt.support.arrays import shape_text
from simt.support.errors import SimtError


@dataclass(frozen=True, kw_only=True)
class Write:
    """Who last wrote an element. Only `by` is set if that is "host" or "nobody".

    An RTL trace may not name the warp or the PC.
    """

    by: str  # "lane"; "gemmini", for which the rest describes the command; "host"; "nobody"
    cycle: int | None = None  # None in a functional run
    is_estimate: bool = False  # the cycle is, in a sampled run
    core: int | None = None
    warp: int | None = None
    lane: int | None = None
    pc: int | None = None
    symbol: str | None = None
    source: tuple[tuple[str, int], ...] = ()  # the file and line, then those of the calls it was inlined at

    def __str__(self) -> str:
        if self.core is None:
            return "never written" if self.by == "nobody" else "loaded by the host, and not written since"
        when = "" if self.cycle is None else f" in cycle {ABOUT * self.is_estimate}{self.cycle:,}"
        warp = f"core {self.core}" + ("" if self.warp is None else f", warp {self.warp}")
        who = f"Gemmini, on a command of {warp}" if self.by == "gemmini" else f"{warp}, lane {self.lane}"
        if self.pc is None:
            return f"last written{when} by {who}"
        lines = ", inlined at ".join(f"{PurePath(file).name}:{line}" for file, line in self.source)
        place = f"PC {self.pc:#010x}" + (f" in {self.symbol}" if self.symbol else "")
        return f"last written{when} by {who}\n  at {place}" + (f" ({lines})" if lines else "")


def flat_index(tile: TileRecord, index: int | Sequence[int]) -> int:
    shape = tile.values.shape
    try:
        indices = [operator.index(each) for each in np.atleast_1d(np.asarray(index, object))]
    except TypeError:
        indices = []
    if len(indices) != len(shape) or not all(-n <= i < n for i, n in zip(indices, shape, strict=True)):
        cause = f"tile '{tile.name}' is {shape_text(shape)}, and has no element {index}"
        raise SimtError(cause, cure="give one index, from 0, for each axis")
    return int(np.ravel_multi_index(indices, shape, mode="wrap"))


def last_write(
    tile: TileRecord, element: int, load_program: Callable[[], Program | None], *, is_timed: bool
) -> Write:
    """`element` is a flat index. Raises SimtError if the run kept no record of it."""
    record = tile.writers[element] if tile.writers is not None and element < len(tile.writers) else None
    if record is None or record["cycle"] in (NO_STORE, NOT_RECORDED):
        if not tile.written.flat[element]:
            return Write(by="nobody")
        if record is not None and record["cycle"] == NO_STORE:
            return Write(by="host")
        cure = "run the kernel again with a dump of up to 4 MiB that holds the element"
        raise SimtError(f"the run did not record who wrote this part of '{tile.name}'", cure=cure)
    cycle, pc, core, warp, lane = record.item()
    program = None if pc == UNKNOWN_PC else load_program()
    source = [(file, line) for _, file, line in program.inline_stack(pc)] if program else []
    if program and not source and (line := program.source_at(pc)):
        source = [line]
    return Write(
        by="gemmini" if lane == GEMMINI_LANE else "lane",
        cycle=cycle if is_timed else None,
        core=core,
        warp=None if warp == UNKNOWN_WARP else warp,
        lane=None if lane == GEMMINI_LANE else lane,
        pc=None if pc == UNKNOWN_PC else pc,
        symbol=program.symbol_at(pc) if program else None,
        source=tuple(source),
    )
