"""Who last wrote each word. Only the pages of tiles and probes keep this, so other stores pay one test."""

from simt._provenance import GEMMINI_LANE
from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import set_bits
from simt.engine.state.gemmini import Command
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.memory import PAGE_BYTES, Page


@inlined
def _note(
    machine: Machine, page: Page, address: int, size: int, core: int, warp: int, lane: int, pc: int
) -> None:
    """An aligned 1, 2 or 4 bytes have been stored in a page that has writers."""
    offset = address & (PAGE_BYTES - 1)
    for unit in range(offset >> machine.writer_shift, ((offset + size - 1) >> machine.writer_shift) + 1):
        writer = page.writers[unit]
        writer.stamp = machine.cycle + 1
        writer.pc = pc
        writer.core = core
        writer.warp = warp
        writer.lane = lane


@inlined
def note_lane(
    machine: Machine, core: Core, warp: Warp, page: Page, address: int, size: int, lane: int
) -> None:
    _note(machine, page, address, size, core.index, warp.index, lane, warp.pc)


@outlined
def note_row(machine: Machine, core: Core, warp: Warp, page: Page, address: int) -> None:
    """The active lanes have stored consecutive words, of which lane 0's is at `address`."""
    for lane in set_bits(warp.mask):
        note_lane(machine, core, warp, page, address + 4 * lane, 4, lane)


@inlined
def note_gemmini(machine: Machine, command: Command, page: Page, address: int, size: int) -> None:
    _note(machine, page, address, size, command.core, command.warp, GEMMINI_LANE, command.pc)
