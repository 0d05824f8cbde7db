"""Main memory: channels, interleaved by line, and what `dram.model` puts behind them."""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.state.dram import Dram, DramModel
from simt.engine.timing.memory.ddr3 import part_delay


@inlined
def channel_of(dram: Dram, address: int) -> int:
    return (address >> dram.line_shift) % dram.channel_count


@outlined
def access_dram(dram: Dram, address: int, is_write: bool, cycle: int) -> int:
    """When a request that arrives in `cycle` has its first beat, or its acknowledgement."""
    dram.writes += is_write
    dram.reads += not is_write
    if is_write and dram.model == DramModel.FREE_WRITES:
        return cycle + dram.latency
    channel = dram.channels[channel_of(dram, address)]
    start = max(cycle, channel.free_at)
    channel.free_at = start + dram.line_cycles
    if dram.model != DramModel.DDR3:
        return start + dram.latency
    return start + max(dram.latency + part_delay(dram.part, channel, address, is_write, start), 1)
