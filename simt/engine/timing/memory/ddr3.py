"""A DDR3 part behind a controller like DRAMSim2's, which closes a row once no request wants it.

Each request gets its place when it arrives. It can use a gap that another bank has left, but moves no one.
"""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.state.dram import BURST_RING, Channel, Ddr3, DramBank

_LINE_SHIFT = 6  # a burst of 8 on 64 wires; neighbouring lines are in neighbouring banks
# In the part's clocks.
_WAKE = 4  # tXP
_BURST = 4
_READ_TO_WRITE = 6
_WRITE_TO_READ = 18
_READ_TO_CLOSE = 5
_WRITE_TO_CLOSE = 23


@inlined
def _gap(first_is_write: bool, second_is_write: bool) -> int:
    """The data wires take time to turn round."""
    if first_is_write == second_is_write:
        return _BURST
    return _WRITE_TO_READ if first_is_write else _READ_TO_WRITE


@inlined
def _book_burst(channel: Channel, clock: int, is_write: bool) -> int:
    """The first clock from this one at which a column command keeps clear of the others."""
    tried = -1
    while tried != clock:
        tried = clock
        for index in range(min(channel.bursts, BURST_RING)):
            other = channel.recent[index]
            after = other.column_at + _gap(other.is_write, is_write)
            if other.column_at - _gap(is_write, other.is_write) < clock < after:
                clock = after
    burst = channel.recent[channel.bursts & (BURST_RING - 1)]
    channel.bursts += 1
    burst.column_at = clock
    burst.is_write = is_write
    return clock


@inlined
def _open_row(part: Ddr3, channel: Channel, bank: DramBank, row: int, clock: int) -> None:
    """A part with every bank closed has powered down. No row opens during a refresh."""
    clock = max(clock + _WAKE * (clock >= channel.idle_at), bank.closes_at + part.t_rp)
    if clock >= part.t_refi:
        clock += max(part.t_rfc - clock % part.t_refi, 0)
    bank.row = row
    bank.accesses = 0
    bank.opened_at = clock


@outlined
def part_delay(part: Ddr3, channel: Channel, address: int, is_write: bool, cycle: int) -> int:
    """How many cycles longer the request takes than on an idle part. A row that is open makes it fewer."""
    address += is_write << _LINE_SHIFT  # upstream's port books a write under the address at which it ends
    clock = cycle * part.mhz // part.core_mhz
    bank, row = channel.banks[address >> _LINE_SHIFT & part.bank_mask], address >> part.row_shift
    is_open = row == bank.row and clock < bank.closes_at and bank.accesses < part.row_accesses
    if not is_open or max(clock, bank.column_at) // part.t_refi != bank.opened_at // part.t_refi:
        _open_row(part, channel, bank, row, clock)
    bank.accesses += 1
    bank.column_at = _book_burst(
        channel, max(clock, max(bank.opened_at + part.t_rcd, bank.column_at)), is_write
    )
    recovered_at = bank.column_at + (_WRITE_TO_CLOSE if is_write else _READ_TO_CLOSE)
    bank.closes_at = max(bank.closes_at, max(bank.opened_at + part.t_ras, recovered_at))
    channel.idle_at = max(channel.idle_at, bank.closes_at + part.t_rp)
    return (bank.column_at - (clock + _WAKE + part.t_rcd)) * part.core_mhz // part.mhz
