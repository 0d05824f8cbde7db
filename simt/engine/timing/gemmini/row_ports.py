"""The unit's ports on the shared-memory banks. It reads at most one row of each bank in a cycle."""

from enum import IntEnum, auto

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import count_bits, lowest_bit, set_bits
from simt.engine.state.gemmini import Gemmini
from simt.engine.state.machine import Cluster, Machine
from simt.engine.state.mx import BANKS
from simt.engine.timing.gemmini.inbox import stay_awake
from simt.engine.timing.memory.shared_memory import request_row


class User(IntEnum):
    """Who reaches for a row."""

    INPUTS = 0
    WEIGHTS = auto()
    BIASES = auto()
    STORE_SOURCE = auto()
    LOAD = auto()
    STORE_TARGET = auto()


_WRITERS = frozenset({User.LOAD, User.STORE_TARGET})
_PORT_CYCLES = 2


@inlined
def read_cycles(machine: Machine) -> int:
    """From the grant of a row to its use."""
    return machine.smem.cycles + _PORT_CYCLES


@inlined
def take_row(unit: Gemmini, user: int) -> bool:
    """True, once, when all of the row that the user asked for has been granted."""
    port = unit.row_ports[user]
    if not port.is_open or port.missing != 0:
        return False
    port.is_open = False
    return True


@outlined
def take_sub_banks(machine: Machine, unit: Gemmini, offset: int, size: int, is_write: bool, now: int) -> None:
    """The MX unit comes before the cores in a cycle."""
    mx, banks = unit.mx, machine.clusters[unit.cluster].muon.banks
    for index in range(2 * BANKS * (mx.taken_at != now)):
        mx.taken[index] = 0
    mx.taken_at = now
    words = (1 << (size >> 2)) - 1 << (offset >> 2 & machine.muon.sub_bank_mask)
    words |= words >> machine.muon.sub_bank_mask + 1
    mx.taken[2 * (offset >> machine.smem.bank_shift) + is_write] |= words
    banks.words_written += (size >> 2) * is_write
    banks.words_read += (size >> 2) * (not is_write)


@outlined
def ask_for_row(machine: Machine, unit: Gemmini, user: int, row: int, now: int) -> None:
    """Call it in every cycle until `take_row`."""
    port = unit.row_ports[user]
    stay_awake(unit, now)
    if not port.is_open:
        port.is_open = True
        port.missing = (1 << (unit.row_bytes >> 2)) - 1
    port.first_word = lowest_bit(port.missing)
    offset = row * unit.row_bytes + 4 * port.first_word
    if unit.is_mx and unit.mx.yields_at[2 * (offset >> machine.smem.bank_shift) + (user in _WRITERS)] == now:
        return
    if user not in _WRITERS:
        bank = 1 << (offset >> machine.smem.bank_shift)
        if unit.banks_read & bank != 0:
            return
        unit.banks_read |= bank
    if unit.is_mx:
        port.missing = 0
        take_sub_banks(machine, unit, offset, unit.row_bytes, user in _WRITERS, now)
        return
    cluster = machine.clusters[unit.cluster]
    port.first_sub_bank = offset >> 2 & (machine.smem.row_words - 1)
    port.request = cluster.banks.row_count
    words = port.missing >> port.first_word << port.first_sub_bank & ((1 << machine.smem.row_words) - 1)
    member = 2 * unit.index + (user == User.STORE_TARGET)
    request_row(machine, cluster.banks, member, offset, user in _WRITERS, words)
    unit.requesting |= 1 << user
    cluster.gemminis.requesting |= 1 << unit.index


@outlined
def collect_grants(cluster: Cluster) -> None:
    """Straight after the banks' arbitration."""
    banks = cluster.banks
    for index in set_bits(cluster.gemminis.requesting):
        unit = cluster.gemminis.units[index]
        for user in set_bits(unit.requesting):
            port = unit.row_ports[user]
            granted = banks.rows[port.request].granted
            port.missing &= ~(granted >> port.first_sub_bank << port.first_word)
            if user not in _WRITERS:
                banks.words_read += count_bits(granted)
            else:
                banks.words_written += count_bits(granted)
        unit.requesting = 0
    cluster.gemminis.requesting = 0
