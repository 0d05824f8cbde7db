"""What the DMA's reader and writer share: their port on the system bus, and their ways to count places."""

from simt.engine.native.compiler import inlined
from simt.engine.state.gemmini import MAX_REQUESTS, REQUEST_BYTES, Gemmini, Places
from simt.engine.state.machine import Machine
from simt.engine.timing.gemmini.inbox import is_due, stay_awake
from simt.engine.timing.memory.ports import send


@inlined
def has_place(unit: Gemmini, places: Places, now: int) -> bool:
    earlier = places.taken - places.count  # the user whose place the next one gets
    if earlier < 0:
        return True
    return earlier < places.returned and is_due(unit, places.free_at[earlier & (MAX_REQUESTS - 1)], now)


@inlined
def return_place(places: Places, free_at: int) -> None:
    places.free_at[places.returned & (MAX_REQUESTS - 1)] = free_at
    places.returned += 1


@inlined
def request_end(address: int, end: int) -> int:
    """How much of a range its first request covers."""
    return min(end, (address | REQUEST_BYTES - 1) + 1)


@inlined
def request_size(address: int, end: int) -> int:
    """A request is for an aligned 32 or 64 bytes."""
    half = REQUEST_BYTES // 2
    return half if (address ^ request_end(address, end) - 1) < half else REQUEST_BYTES


@inlined
def request(machine: Machine, unit: Gemmini, address: int, end: int, is_write: bool, tag: int) -> None:
    size = request_size(address, end)
    transfer = send(machine, unit.port)
    transfer.address = address & -size
    transfer.size = size
    transfer.is_write = is_write
    transfer.is_partial = request_end(address, end) - address < size
    transfer.tag = tag
    stay_awake(unit, machine.cycle)
