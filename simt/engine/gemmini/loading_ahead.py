"""A product that comes before an older loop's loads of its operands.

The hardware multiplies whatever the rows hold. Here their data moves ahead of its time, so that the result
is the intended one, and the loads still take their cycles later.
"""

from simt.engine.gemmini.basics import blocks_in, complain
from simt.engine.gemmini.decode import decode
from simt.engine.gemmini.loops import generate, is_done, loop_number
from simt.engine.gemmini.moves import load_part
from simt.engine.native.compiler import inlined, outlined, rare
from simt.engine.observers.defects.reports import report, sight_command
from simt.engine.semantics.memory import page_at, word_index
from simt.engine.state.codes import WORD_MASK
from simt.engine.state.gemmini import LOOP_SLOTS, Command, Gemmini, GemminiOp, LoopSlot
from simt.engine.state.gemmini_codes import Action, Controller, LoopStage, Misuse
from simt.engine.state.machine import Machine
from simt.engine.state.sanitizer import Topic
from simt.target.addresses import SHARED_BASE


@inlined
def _digest(machine: Machine, unit: Gemmini, command: Command, row: int) -> int:
    """Of the block that starts at this row."""
    digest, start = 0, SHARED_BASE + row * unit.row_bytes
    for address in range(start, start + unit.dim * unit.row_bytes, 4):
        word = page_at(machine, machine.cores[command.core], address).words[word_index(address)]
        digest = (digest ^ word) * 0x100000001B3
    return digest


@inlined
def _move_unseen(machine: Machine, unit: Gemmini, load: GemminiOp) -> None:
    """The counters and the sanitizer see the load when its time comes."""
    traffic = unit.traffic
    before = machine.is_sanitized, traffic.dma_bytes_read, traffic.smem_bytes_written
    machine.is_sanitized = False
    for y in range(load.target.rows):
        for block in range(blocks_in(unit, load.target.columns)):
            load_part(machine, unit, load, y, block)
    machine.is_sanitized, traffic.dma_bytes_read, traffic.smem_bytes_written = before


@rare
def _load_block(machine: Machine, unit: Gemmini, loop: LoopSlot, stage: int, product: Command) -> None:
    row, walk, load = product.rs1 & WORD_MASK, loop.walks[stage], unit.operation
    generated, before = walk.generated, _digest(machine, unit, product, row)
    while not is_done(walk):
        generate(unit, loop, stage, load.command)
        is_load = decode(machine, unit, load) and load.action == Action.LOAD
        if is_load and load.target.row < row + unit.dim and row < load.target.end:
            _move_unseen(machine, unit, load)
    walk.generated = generated
    watch = machine.defects
    is_changed = _digest(machine, unit, product, row) != before
    if is_changed and unit.is_mx:
        complain(machine, unit, product, Misuse.MX_EARLY_PRODUCT)
    elif is_changed and watch.has.product_before_loads:
        sight_command(watch.earlier, machine, unit, loop.command, Controller.LOAD, True)
        sight_command(watch.later, machine, unit, product, Controller.EXECUTE, False)
        report(machine, Topic.PRODUCT_BEFORE_LOADS, SHARED_BASE + row * unit.row_bytes)


@outlined
def load_ahead(machine: Machine, unit: Gemmini, product: Command) -> None:
    """A loop has generated this preload or compute, whose first argument names the block that it reads."""
    older, row = loop_number(unit, unit.loops_retired), product.rs1 & WORD_MASK
    if unit.loops_started - unit.loops_retired < LOOP_SLOTS or not is_done(older.walks[LoopStage.COMPUTE]):
        return
    for side in range(2):
        stage = LoopStage.LOAD_B if side else LoopStage.LOAD_A
        walk = older.walks[stage]
        is_inside = walk.local - unit.dim < row < walk.local + walk.height * walk.width * unit.dim
        if not is_done(walk) and is_inside and row + unit.dim <= unit.scratchpad_rows:
            _load_block(machine, unit, older, stage, product)
