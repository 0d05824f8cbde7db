"""Who last wrote each word. Only the pages of tiles and probes keep this, so other stores pay one test."""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import set_bits
from simt.engine.state.gemmini import Command
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.memory import PAGE_BYTES, Page
from simt.results.records.writers import GEMMINI_LANE

_LANE_SHIFT = 56


@inlined
def _identity(pc: int, core: int, warp: int, lane: int) -> int:
    return pc | core << 32 | warp << 48 | lane << _LANE_SHIFT


@inlined
def _note(machine: Machine, page: Page, address: int, size: int, identity: int) -> None:
    """These bytes have been stored in one page, which has writers."""
    offset = address & (PAGE_BYTES - 1)
    for unit in range(offset >> machine.writer_shift, ((offset + size - 1) >> machine.writer_shift) + 1):
        page.writers[unit].stamp = machine.cycle + 1
        page.writers[unit].identity = identity


@inlined
def note_lane(
    machine: Machine, core: Core, warp: Warp, page: Page, address: int, size: int, lane: int
) -> None:
    _note(machine, page, address, size, _identity(warp.pc, core.index, warp.index, lane))


@outlined
def note_row(machine: Machine, core: Core, warp: Warp, page: Page, address: int) -> None:
    """The active lanes have stored consecutive words, of which lane 0's is at `address`."""
    identity = _identity(warp.pc, core.index, warp.index, 0)
    if machine.writer_shift != 2:
        for lane in set_bits(warp.mask):
            _note(machine, page, address + 4 * lane, 4, identity | lane << _LANE_SHIFT)
        return
    writers = page.writers + ((address & (PAGE_BYTES - 1)) >> 2)
    stamp = machine.cycle + 1
    for lane in set_bits(warp.mask):
        writers[lane].stamp = stamp
        writers[lane].identity = identity | lane << _LANE_SHIFT


@inlined
def note_gemmini(machine: Machine, command: Command, page: Page, address: int, size: int) -> None:
    _note(machine, page, address, size, _identity(command.pc, command.core, command.warp, GEMMINI_LANE))
