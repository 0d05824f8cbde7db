"""Timing state of main memory. The part's own times are in its own clocks."""

from enum import IntEnum, auto
from typing import Annotated

from simt.engine.native.layout import Array, Struct

MAX_DRAM_BANKS = 32
BURST_RING = 32


class DramModel(IntEnum):
    """The values of `dram.model`."""

    UNLIMITED = 0
    CHANNELS = auto()
    FREE_WRITES = auto()
    DDR3 = auto()


class DramBank(Struct):
    row: int
    accesses: int  # since that row was opened
    opened_at: int
    column_at: int  # of the last access
    closes_at: int  # unless another access to the row has come by then


class Burst(Struct):
    column_at: int
    is_write: bool


class Channel(Struct):
    free_at: int  # in cycles
    idle_at: int
    bursts: int
    recent: Annotated[Array[Burst], BURST_RING]
    banks: Annotated[Array[DramBank], MAX_DRAM_BANKS]


class Ddr3(Struct):
    core_mhz: int
    mhz: int
    bank_mask: int
    row_shift: int  # from an address
    row_accesses: int
    t_rcd: int
    t_rp: int
    t_ras: int
    t_refi: int
    t_rfc: int


class Dram(Struct):
    model: int
    latency: int
    line_cycles: int  # 0 for no limit
    line_shift: int
    channel_count: int
    channels: Array[Channel]
    part: Ddr3
    reads: int
    writes: int
