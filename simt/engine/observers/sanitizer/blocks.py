"""Races between blocks of a grid that this machine runs in turn, and a larger one would run at once.

Happens-before takes them for ordered, so a word of global memory also remembers in which turn it was last
written, and first read.
"""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.layout import Array
from simt.engine.observers.sanitizer.shadow import TURN_ROW_BYTES, allocate, turns_at, word_in_block
from simt.engine.observers.sanitizer.visits import report_pair
from simt.engine.state.machine import Machine
from simt.engine.state.sanitizer import (
    BYTES_MASK,
    PHASE_SHIFT,
    TURN_MASK,
    Actor,
    Block,
    BlockEdge,
    Sanitizer,
    Topic,
    TurnRecord,
)


@outlined
def follow_blocks(sanitizer: Sanitizer, actor: Actor, pc: int) -> None:
    """A label may have become the head of an inner loop, so passing it again changes nothing."""
    for index in range(sanitizer.block_mark_count):
        mark = sanitizer.block_marks[index]
        if mark.address != pc:
            continue
        is_inside = actor.turn & TURN_MASK != 0
        if mark.edge == BlockEdge.GRID_BARRIER:
            actor.turn += 1 << PHASE_SHIFT
        elif mark.edge == BlockEdge.ENTER and not is_inside:
            actor.turn += actor.blocks_done + 1
        elif mark.edge == BlockEdge.LEAVE and is_inside:
            actor.turn &= ~TURN_MASK
            actor.blocks_done += 1
            if actor.core // mark.cores + actor.blocks_done * mark.places >= mark.blocks:
                actor.blocks_done = 0


@inlined
def _is_same_phase(sanitizer: Sanitizer, earlier: TurnRecord) -> bool:
    return earlier.record.stamp != 0 and (earlier.turn ^ sanitizer.visit.turn) >> PHASE_SHIFT == 0


@inlined
def _check(machine: Machine, earlier: TurnRecord, touched: int) -> None:
    sanitizer = machine.sanitizer
    is_other_turn = earlier.turn != sanitizer.visit.turn and _is_same_phase(sanitizer, earlier)
    if is_other_turn and earlier.record.stamp & touched != 0:
        report_pair(machine, Topic.BLOCK_RACE, earlier.record)


@inlined
def _keep(sanitizer: Sanitizer, kept: TurnRecord) -> None:
    earlier_bytes = kept.record.stamp & BYTES_MASK if kept.turn == sanitizer.visit.turn else 0
    kept.record = sanitizer.visit.record
    kept.record.stamp |= earlier_bytes
    kept.turn = sanitizer.visit.turn


@inlined
def _write_and_read(sanitizer: Sanitizer, block: Block) -> Array[TurnRecord]:
    if block.turns == 0:
        block.turns = allocate(sanitizer, 2 * TURN_ROW_BYTES)
    return turns_at(block.turns) + 2 * word_in_block(sanitizer.visit.address)


@inlined
def is_watched(sanitizer: Sanitizer) -> bool:
    """A thread's stack serves each of its blocks in turn."""
    return sanitizer.block_mark_count != 0 and sanitizer.visit.address < sanitizer.stack_bottom


@outlined
def check_turn_of_read(machine: Machine, block: Block) -> None:
    sanitizer = machine.sanitizer
    kept = _write_and_read(sanitizer, block)
    if kept[0].turn & TURN_MASK != 0:  # every place makes the stores that are outside the blocks
        _check(machine, kept[0], sanitizer.visit.record.stamp & BYTES_MASK)
    if kept[1].turn == sanitizer.visit.turn or not _is_same_phase(sanitizer, kept[1]):
        _keep(sanitizer, kept[1])


@outlined
def check_turn_of_write(machine: Machine, block: Block, changed: int) -> None:
    kept = _write_and_read(machine.sanitizer, block)
    _check(machine, kept[0], changed)
    _check(machine, kept[1], changed)
    _keep(machine.sanitizer, kept[0])
