"""Each lane has buffers of its own on the way to memory and back, so the lanes of an access drift apart."""

from simt.engine.native.compiler import inlined
from simt.engine.native.layout import Bytes
from simt.engine.native.scalars import lowest_bit
from simt.engine.native.vectors import byte_at, bytes_equal, select_bytes, splat_byte
from simt.engine.state.muon.lsu import CoreLanes, LaneBuffers


@inlined
def push_lanes(buffers: LaneBuffers, lanes: int, values: Bytes) -> None:
    if buffers.one == 0:
        buffers.first, buffers.one = values, lanes
        return
    buffers.first = select_bytes(lanes & ~buffers.one, values, buffers.first)
    buffers.second = select_bytes(lanes & buffers.one, values, buffers.second)
    buffers.two |= lanes & buffers.one
    buffers.one |= lanes


@inlined
def pop_lanes(buffers: LaneBuffers, lanes: int) -> None:
    if buffers.two == 0:
        buffers.one &= ~lanes
        return
    buffers.first = select_bytes(lanes, buffers.second, buffers.first)
    buffers.one &= ~lanes | buffers.two
    buffers.two &= ~lanes


@inlined
def like_lowest(buffers: LaneBuffers, lanes: int) -> int:
    """Those of the lanes whose head is the same as the lowest one's."""
    return lanes & bytes_equal(buffers.first, lowest_head(buffers, lanes))


@inlined
def lowest_head(buffers: LaneBuffers, lanes: int) -> int:
    return byte_at(buffers.first, lowest_bit(lanes))


@inlined
def push_for_core(buffers: CoreLanes, lanes: int, accesses: Bytes, core: int) -> None:
    push_lanes(buffers.accesses, lanes, accesses)
    push_lanes(buffers.cores, lanes, splat_byte(core))


@inlined
def pop_for_cores(buffers: CoreLanes, lanes: int) -> None:
    pop_lanes(buffers.accesses, lanes)
    pop_lanes(buffers.cores, lanes)
