"""How a core reaches a unit: by its addresses among shared memory's, and by CSR 0xacc."""

from simt.engine.gemmini.at_once import run_command
from simt.engine.gemmini.basics import complain, complain_of_operand, field, is_running, set_command
from simt.engine.gemmini.cisc import UNDEFINED, expand
from simt.engine.gemmini.inbox import is_busy, length, post
from simt.engine.gemmini.mx_ports import (
    check_command,
    is_scale_word,
    is_table_word,
    write_memories,
    write_window,
)
from simt.engine.gemmini.sanitizing import stamp_command
from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import count_bits, lowest_bit, set_bits
from simt.engine.semantics.basics import read_lane, stop, write_lane
from simt.engine.semantics.memory import is_gemmini_register, window_offset
from simt.engine.state.codes import Stop
from simt.engine.state.gemmini import CISC_COMMANDS, COMMAND_QUEUE, NO_WORD, REGISTER_BITS, Gemmini
from simt.engine.state.gemmini_codes import Funct, Misuse, Register
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.memory import Footprint, MicroOp
from simt.engine.state.mx import REGISTERS, REGISTERS_END, WINDOW, WINDOW_END
from simt.target.isa.ops import Op

_NO_REGISTER = -1


@inlined
def _sign(unit: Gemmini, core: Core, warp: Warp, word: int) -> None:
    for index in range(CISC_COMMANDS):
        command = unit.sent[index]
        command.core = core.index
        command.warp = warp.index
        command.pc = warp.pc
        command.word = word


@outlined
def _send(machine: Machine, unit: Gemmini, count: int) -> None:
    """Pass on the first commands of `unit.sent`."""
    unit.traffic.commands += 1
    for index in range(count):
        command = unit.sent[index]
        command.ends_word = command.word != NO_WORD and index == count - 1
        if unit.is_mx:
            check_command(machine, unit, command)
        if not is_running(machine):
            return
        if machine.is_sanitized:
            stamp_command(machine, unit, command)
        if machine.is_functional:
            run_command(machine, unit, command)
        else:
            post(machine, unit, command)


@inlined
def register_value(unit: Gemmini, offset: int) -> int:
    if offset == Register.BUSY:
        return 1 if is_busy(unit) else 0
    if offset == Register.RUNNING_LOOPS and unit.generation == 3:
        return unit.running_loops & 0xF
    return _NO_REGISTER


@inlined
def _write_register(machine: Machine, unit: Gemmini, offset: int, value: int) -> bool:
    halves = unit.arguments
    if offset == Register.COMMAND:
        set_command(unit.sent[0], value >> 25, halves[1] << 32 | halves[0], halves[3] << 32 | halves[2])
        _send(machine, unit, 1)
        return True
    if 0 <= offset - Register.ARGUMENTS < 16:
        halves[(offset - Register.ARGUMENTS) >> 2] = value
        return True
    return False


@inlined
def _read_mx(unit: Gemmini, offset: int) -> int:
    if offset == Register.READY:
        return 1 if length(unit.inbox) + length(unit.queue) < COMMAND_QUEUE else 0
    value = register_value(unit, offset)
    if value == _NO_REGISTER:
        return 0 if 0 <= offset < REGISTERS_END - REGISTERS else value
    if value == 0:
        unit.mx.in_use = 0
    elif offset == Register.RUNNING_LOOPS:
        unit.mx.in_use = unit.mx.newest_buffers
    return value


@inlined
def _write_mx(machine: Machine, core: Core, warp: Warp, unit: Gemmini, address: int, value: int) -> bool:
    """Nothing merges lanes on their way to the unit, so each would send the command or the scales again."""
    offset, lanes = address - REGISTERS, count_bits(warp.mask)
    starts_loop = offset == Register.CISC or (offset == Register.COMMAND and value >> 25 == Funct.LOOP)
    if lanes > 1 and (starts_loop or is_scale_word(address)):
        complain_of_operand(machine, unit, unit.sent[0], Misuse.MX_MANY_LANES, 0, lanes, 0)
    if offset == Register.CISC:
        send_word(machine, core, warp, value)
        return True
    return _write_register(machine, unit, offset, value) or write_memories(machine, unit, address, value)


@outlined
def _access_mx(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp, footprint: Footprint) -> None:
    """Lanes that all have one address are one access, with the lowest one's value."""
    unit = machine.clusters[core.cluster].gemminis.units[0]
    leader = lowest_bit(warp.mask) & 31
    address = window_offset(footprint.addresses[leader])
    footprint.shared_lanes = footprint.lanes
    _sign(unit, core, warp, NO_WORD)
    if WINDOW <= address < WINDOW_END:
        write_window(machine, unit, warp, micro_op, footprint)
        return
    is_alike = are_tables = True
    for lane in set_bits(warp.mask):
        is_alike &= footprint.addresses[lane] == footprint.addresses[leader]
        are_tables &= is_table_word(window_offset(footprint.addresses[lane]))
    is_done = False
    if micro_op.op == Op.LW and is_alike:
        value = _read_mx(unit, address - REGISTERS)
        is_done = value != _NO_REGISTER
        for lane in set_bits(warp.mask * is_done):
            write_lane(machine, warp, micro_op.rd, lane, value)
    elif micro_op.op == Op.SW and is_alike:
        value = read_lane(machine, warp, micro_op.rs2, leader)
        is_done = _write_mx(machine, core, warp, unit, address, value)
    elif micro_op.op == Op.SW and are_tables:
        for lane in set_bits(warp.mask):
            value = read_lane(machine, warp, micro_op.rs2, lane)
            is_done = write_memories(machine, unit, window_offset(footprint.addresses[lane]), value)
    elif micro_op.op == Op.SW and is_scale_word(address):
        complain_of_operand(machine, unit, unit.sent[0], Misuse.MX_BROKEN_PAIR, 0, address, 0)
        return
    if not is_done:
        stop(machine, core, warp, Stop.MATRIX_UNIT, address, leader)


@outlined
def access_registers(
    machine: Machine, core: Core, warp: Warp, micro_op: MicroOp, footprint: Footprint
) -> None:
    """Carry out a load or store that did not find memory. Unless it has faulted, it is for the registers."""
    units = machine.clusters[core.cluster].gemminis.units
    footprint.active_lanes = warp.mask
    if machine.is_muon:
        if is_running(machine):
            _access_mx(machine, core, warp, micro_op, footprint)
        return
    for lane in set_bits(warp.mask if micro_op.op == Op.LW else footprint.lanes):
        if not is_running(machine):
            return
        address = footprint.addresses[lane]
        place = window_offset(address) - machine.gemmini_offset
        is_word = is_gemmini_register(machine, address) and address & 3 == 0
        unit = units[place >> REGISTER_BITS if is_word else 0]
        offset = field(place, 0, REGISTER_BITS)
        _sign(unit, core, warp, NO_WORD)
        is_done = False
        if is_word and micro_op.op == Op.SW:
            is_done = _write_register(machine, unit, offset, read_lane(machine, warp, micro_op.rs2, lane))
        elif is_word and micro_op.op == Op.LW:
            value = register_value(unit, offset)
            write_lane(machine, warp, micro_op.rd, lane, value)
            is_done = value != _NO_REGISTER
        if not is_done:
            complain_of_operand(machine, unit, unit.sent[0], Misuse.BAD_REGISTER, 0, address, 0)


@outlined
def read_status(machine: Machine, core: Core) -> int:
    """The CSR shows it a cycle late."""
    units = machine.clusters[core.cluster].gemminis.units
    status = 0
    for index in range(machine.gemmini_count):
        status |= is_busy(units[index]) or units[index].busy_at >= machine.cycle - 1
    return status


@inlined
def any_is_busy(machine: Machine) -> bool:
    status = 0
    for cluster in range(machine.cluster_count):
        status |= read_status(machine, machine.clusters[cluster].cores[0])
    return status != 0


@outlined
def send_word(machine: Machine, core: Core, warp: Warp, word: int) -> None:
    """As in the hardware, a word for a unit that does not exist is dropped."""
    number = 0 if machine.is_muon else field(word, 5, 3)
    unit = machine.clusters[core.cluster].gemminis.units[number if number < machine.gemmini_count else 0]
    _sign(unit, core, warp, word)
    if number != unit.index:
        complain_of_operand(machine, unit, unit.sent[0], Misuse.NO_SUCH_UNIT, 0, number, 0)
        return
    count = expand(unit, word)
    if count == UNDEFINED or (unit.is_mx and field(word, 5, 2) != 0):
        complain(machine, unit, unit.sent[0], Misuse.UNDEFINED_OPCODE)
        return
    if unit.generation == 3 and (count == 0 or unit.sent[count - 1].funct == Funct.LOOP):
        unit.running_loops += 1
    _send(machine, unit, count)
