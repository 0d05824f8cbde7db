"""The MX unit's scales, tables and window. Their writers must take turns, with each other and with loops."""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import set_bits
from simt.engine.observers.sanitizer.ordering import is_ordered
from simt.engine.observers.sanitizer.visits import actor_index, aim_visit, report_pair
from simt.engine.semantics.memory import window_offset
from simt.engine.state.machine import Core, Machine
from simt.engine.state.mx import (
    FIRST_TABLE_SET,
    SCALE_BUFFER_BYTES,
    SCALE_SIDE_BYTES,
    SCALES_START,
    TABLE_SET_BYTES,
    TABLE_SETS,
    TABLES_START,
    WINDOW,
    WINDOW_END,
    Format,
)
from simt.engine.state.sanitizer import Actor, GemminiWatch, Record, Topic

_SET_WORDS = TABLE_SET_BYTES // 4


@inlined
def _follow(machine: Machine, earlier: Record, topic: int) -> None:
    if not is_ordered(machine.sanitizer, earlier.stamp):
        report_pair(machine, topic, earlier)


@inlined
def _overwrite(machine: Machine, watch: GemminiWatch, buffer: int) -> None:
    _follow(machine, watch.buffer_reads[buffer], Topic.MX_BUFFER_IN_USE)
    watch.buffer_writes[buffer] = machine.sanitizer.visit.record


@inlined
def _stage_table_word(machine: Machine, watch: GemminiWatch, word: int) -> None:
    """A set takes effect with its last word."""
    watch.table_stores[word] = machine.sanitizer.visit.record
    if (word + 1) % _SET_WORDS == 0:
        for earlier in range(word + 1 - _SET_WORDS, word):
            _follow(machine, watch.table_stores[earlier], Topic.MX_LATE_TABLE)
        _overwrite(machine, watch, FIRST_TABLE_SET + word // _SET_WORDS)


@outlined
def check_port_store(machine: Machine, core: Core, actor: Actor, lane: int, address: int) -> None:
    """One lane of the visit, which is a store that found no memory."""
    sanitizer = machine.sanitizer
    watch = sanitizer.cores[core.index].gemminis[0]
    offset = window_offset(address)
    aim_visit(sanitizer, lane, address, 1)
    actor.stored_at = sanitizer.serial
    if WINDOW <= offset < WINDOW_END:
        _follow(machine, watch.window_store, Topic.MX_WINDOW_WRITERS)
        watch.window_store = sanitizer.visit.record
    elif 0 <= offset - SCALES_START < 2 * SCALE_SIDE_BYTES:
        _follow(machine, watch.scale_store, Topic.MX_SCALE_WRITERS)
        watch.scale_store = sanitizer.visit.record
        side, place = divmod(offset - SCALES_START, SCALE_SIDE_BYTES)
        wraps = machine.clusters[core.cluster].gemminis.units[0].mx.sent.a_format == Format.FP8
        if place < 2 * SCALE_BUFFER_BYTES or wraps:
            _overwrite(machine, watch, 2 * side + (place // SCALE_BUFFER_BYTES & 1))
    elif 0 <= offset - TABLES_START < TABLE_SETS * TABLE_SET_BYTES:
        _stage_table_word(machine, watch, offset - TABLES_START >> 2)


@outlined
def check_buffer_reads(machine: Machine, watch: GemminiWatch, sender: Actor, buffers: int) -> None:
    """The visit is a loop that has just been sent. Its sender's own stores have gone ahead of it."""
    for buffer in set_bits(buffers):
        if actor_index(watch.buffer_writes[buffer].stamp) != sender.index:
            _follow(machine, watch.buffer_writes[buffer], Topic.MX_LATE_BUFFER)
        watch.buffer_reads[buffer] = machine.sanitizer.visit.record
