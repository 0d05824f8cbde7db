"""Shadow memory, made a block at a time from what the host provides."""

from typing import cast

from simt.engine.native.compiler import Builder, inlined, outlined, primitive
from simt.engine.native.layout import Array
from simt.engine.native.types import ADDRESS
from simt.engine.semantics.basics import ask_host
from simt.engine.state.codes import HostCall
from simt.engine.state.machine import Machine
from simt.engine.state.memory import PAGE_BITS
from simt.engine.state.sanitizer import (
    BLOCK_BITS,
    BLOCK_WORDS,
    RECORD_BYTES,
    SHARED_ROWS,
    Block,
    CoreWatch,
    Record,
    Sanitizer,
    Topic,
    TurnRecord,
)

GLOBAL_ROWS = 3
ROW_BYTES = BLOCK_WORDS * RECORD_BYTES
TURN_ROW_BYTES = BLOCK_WORDS * (RECORD_BYTES + 8)
_TABLE_BLOCKS = 1 << (PAGE_BITS - BLOCK_BITS)
_GLOBAL_BLOCK_BYTES = Block.layout["reads"].offset + 8 * GLOBAL_ROWS
_SHARED_BLOCK_BYTES = Block.layout["reads"].offset + 8 * SHARED_ROWS
_MOST_FOR_A_WORD = 16 * ROW_BYTES + 2 * TURN_ROW_BYTES


@primitive
def row_at(builder: Builder, address: int) -> Array[Record]:
    return cast(Array[Record], builder.inttoptr(address, ADDRESS))


@primitive
def turns_at(builder: Builder, address: int) -> Array[TurnRecord]:
    return cast(Array[TurnRecord], builder.inttoptr(address, ADDRESS))


@primitive
def _block_at(builder: Builder, address: int) -> Block:
    return cast(Block, builder.inttoptr(address, ADDRESS))


@primitive
def _table_at(builder: Builder, address: int) -> Array[int]:
    return cast(Array[int], builder.inttoptr(address, ADDRESS))


@inlined
def reserve(machine: Machine) -> None:
    """Make sure of the room that checking one word can take. The host may empty the shadow to find it."""
    if machine.sanitizer.free + _MOST_FOR_A_WORD > machine.sanitizer.free_end:
        ask_host(machine, HostCall.SANITIZER, Topic.MORE_MEMORY, 0)


@outlined
def allocate(sanitizer: Sanitizer, size: int) -> int:
    address = sanitizer.free
    sanitizer.free += (size + 63) & -64
    return address


@inlined
def _entry(sanitizer: Sanitizer, table: Array[int], index: int, size: int) -> int:
    if table[index] == 0:
        table[index] = allocate(sanitizer, size)
    return table[index]


@inlined
def shared_block(sanitizer: Sanitizer, watch: CoreWatch, offset: int) -> Block:
    return _block_at(_entry(sanitizer, watch.shared_blocks, offset >> BLOCK_BITS, _SHARED_BLOCK_BYTES))


@inlined
def global_block(sanitizer: Sanitizer, address: int) -> Block:
    table = _table_at(_entry(sanitizer, sanitizer.global_tables, address >> PAGE_BITS, 8 * _TABLE_BLOCKS))
    index = address >> BLOCK_BITS & (_TABLE_BLOCKS - 1)
    return _block_at(_entry(sanitizer, table, index, _GLOBAL_BLOCK_BYTES))


@inlined
def word_in_block(address: int) -> int:
    return address >> 2 & (BLOCK_WORDS - 1)


@inlined
def read_record(sanitizer: Sanitizer, block: Block, row: int, word: int) -> Record:
    return row_at(_entry(sanitizer, block.reads, row, ROW_BYTES))[word]
