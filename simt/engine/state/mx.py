"""What MX-Gemmini has besides a Gemmini's parts. A side is an operand's scales or tables."""

from enum import IntEnum
from typing import Annotated

from simt.engine.native.layout import U8, U32, Array, Struct

DIM = 16
GROUP = 32  # values that share a scale
STORE_GROUPS = DIM  # like Gemmini's, a command of a loop's store has DIM steps
BANKS = 4
ACCUMULATOR_VALUES = 16384
CODES = 256
SCALE_BUFFER_BYTES = 2048
SCALE_ROW_BYTES = 16
SCALE_BYTES = 4 * SCALE_BUFFER_BYTES  # two buffers for each side
TABLES = 64
TABLE_BYTES = 12
TABLE_SET_BYTES = TABLES * TABLE_BYTES
TABLE_SETS = 3
FIRST_TABLE_SET = 4  # buffers are numbered: each side's two of scales, and then the sets of tables

# Addresses in the shared space.
WINDOW, WINDOW_END = 0x40000, 0x80000
REGISTERS, REGISTERS_END = 0x84000, 0x85000
TABLES_START = 0x84080
SCALES_START = 0x88000
SCALE_SIDE_BYTES = 0x2000


class Format(IntEnum):
    FP8 = 0
    FP6 = 1
    FP4 = 2
    BF16 = 3


class Side(IntEnum):
    B = 0
    A = 1
    OUTPUT = 2


class MxSettings(Struct):
    """Set by config_ex and funct 26. Each operation takes a copy."""

    a_format: int
    b_format: int
    output_format: int
    scales_address: int  # the host's, for output scales
    restarts: int  # of their offset
    size_i: int
    size_j: int
    size_k: int
    a_buffer: int
    b_buffer: int
    granularity: int
    i: int  # these three count block products, and nothing resets them
    j: int
    k: int
    b_is_misplaced: bool  # the weights in the array are from banks that fp6 cannot read them in
    reads_zeros: bool


class ScaleWriter(Struct):
    """The first half of a row of scales, which waits for the second."""

    address: int  # or 0
    low: int
    high: int


class Mx(Struct):
    settings: MxSettings
    sent: MxSettings  # the same, as soon as the commands are sent
    sent_loops: int
    loops_ahead: int  # how many had been sent before the latest configuration
    values: Array[U32]  # each format's codes, as binary32
    weights: Annotated[Array[U32], DIM * GROUP]  # the same
    inputs: Annotated[Array[U32], GROUP * DIM]  # the same
    sums: Annotated[Array[U32], GROUP * GROUP]  # on their way down the array
    scales: Annotated[Array[U8], SCALE_BYTES]
    scale_rows: Annotated[Array[U8], SCALE_BYTES // SCALE_ROW_BYTES]  # the block edge at each one's write
    word_address: int  # of the first word of a pair, or 0
    word: int
    scale_writers: Annotated[Array[ScaleWriter], 2]
    tables: Annotated[Array[U8], TABLE_SETS * TABLE_SET_BYTES + 1]
    staged_tables: Annotated[Array[U8], TABLE_SETS * TABLE_SET_BYTES]
    loaded_tables: int  # sides
    in_use: int  # the buffers of loops that nothing has waited for
    newest_buffers: int  # those of the last loop that was sent
    written_sums: int  # how many values of the accumulator, which has none after reset
    group: Annotated[Array[U32], GROUP]  # bf16, on their way out
    even_row: Annotated[Array[U32], GROUP]  # codes that wait for their bytes' other nibbles
    output_scales: Annotated[Array[U8], GROUP]
    output_count: int
    output_offset: int
    output_restarts: int  # those that the offset has followed
    window_stores: int  # of the 32 bytes that are being made
    window_address: int  # of the first of them
    window_half: Annotated[Array[U32], DIM]
    window_even_row: Annotated[Array[U32], GROUP]
    window_row: int  # chooses the table
    has_multiplied_nibbles: bool
    # Timing.
    sent_bytes: int  # of the DMA's oldest request
    group_at: int
    unsent_scales: int  # the address of output scales that have yet to reach the bus, or 0
    registers_free_at: int
    yields_at: Annotated[Array[int], 2 * BANKS]  # as `taken`: the cycle in which the cores have their turn
    taken_at: int
    taken: Annotated[Array[int], 2 * BANKS]  # each bank's sub-banks that the unit reads, and writes
