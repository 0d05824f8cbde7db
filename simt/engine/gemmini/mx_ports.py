"""What a Muon core writes to the unit besides commands: scales, tables and the requantizer's window."""

from simt.engine.gemmini.basics import SKIP_COMPUTE, SKIP_STORE, complain, complain_of_operand, field, flag
from simt.engine.gemmini.inbox import wake
from simt.engine.gemmini.mx_decode import configure_mx
from simt.engine.gemmini.mx_operands import block_edge
from simt.engine.gemmini.mx_requantizer import pair_rows, requantize, write_group
from simt.engine.native.compiler import inlined, outlined
from simt.engine.semantics.basics import read_lane
from simt.engine.semantics.memory import window_offset
from simt.engine.state.gemmini import NO_WORD, Command, Gemmini
from simt.engine.state.gemmini_codes import Funct, Misuse
from simt.engine.state.machine import Machine, Warp
from simt.engine.state.memory import Footprint, MicroOp
from simt.engine.state.mx import (
    DIM,
    FIRST_TABLE_SET,
    GROUP,
    SCALE_BUFFER_BYTES,
    SCALE_ROW_BYTES,
    SCALE_SIDE_BYTES,
    SCALES_START,
    TABLE_SET_BYTES,
    TABLE_SETS,
    TABLES_START,
    WINDOW,
    Format,
    MxSettings,
    Side,
)
from simt.target.isa.ops import Op

_LOAD_FUNCTS = frozenset({Funct.MVIN, Funct.MVIN2, Funct.MVIN3})
_PLAIN_FUNCTS = frozenset(
    {Funct.FLUSH, Funct.CLOCK_GATE, Funct.LOOP_SPAD_C}
    | {Funct.LOOP_ROWS, Funct.LOOP_STRIDES_AB, Funct.LOOP_STRIDES_DC, Funct.LOOP_ADDRESSES_DC}
)
_LOOP_RS1 = 0xF0001  # accumulate, and the regions of A and B
_LOOP_RS2 = 0x2F8  # the stages, and C to the scratchpad


@inlined
def _note_configuration(unit: Gemmini, command: Command) -> None:
    configure_mx(unit.mx.sent, command)
    unit.mx.loops_ahead = unit.mx.sent_loops


@inlined
def _settings_in_force(unit: Gemmini) -> MxSettings:
    """A core's store takes effect early, but must not overtake a command that no loop holds up."""
    if unit.loops_retired >= unit.mx.loops_ahead:
        return unit.mx.sent
    return unit.mx.settings


@inlined
def _note_loop(unit: Gemmini, command: Command) -> None:
    mx, sent = unit.mx, unit.mx.sent
    mx.sent_loops += 1
    unit.running_loops += command.word == NO_WORD
    command.block_edge = block_edge(sent.a_format)
    multiplies, stores = not flag(command.rs2, SKIP_COMPUTE), not flag(command.rs2, SKIP_STORE)
    tables = (1 << Side.A | 1 << Side.B) * (multiplies and sent.a_format == Format.FP6)
    tables |= (1 << Side.OUTPUT) * (stores and sent.output_format == Format.FP6)
    scales = (1 << 2 * Side.A + sent.a_buffer | 1 << 2 * Side.B + sent.b_buffer) * multiplies
    mx.newest_buffers = tables << FIRST_TABLE_SET | scales
    mx.in_use |= mx.newest_buffers


@inlined
def _is_in_memory(host_address: int) -> bool:
    return host_address >> 32 == 1 and host_address != 1 << 32


@inlined
def _check_address(machine: Machine, unit: Gemmini, command: Command, address: int) -> None:
    if address != 0 and not _is_in_memory(address):
        complain_of_operand(machine, unit, command, Misuse.MX_HOST_ADDRESS, 0, address, 0)


@outlined
def check_command(machine: Machine, unit: Gemmini, command: Command) -> None:
    """As it is sent. Only what is known of the hardware is let through."""
    funct, rs1, rs2 = command.funct, command.rs1, command.rs2
    is_known = True
    if funct == Funct.CONFIG and rs1 & 3 == 0:
        is_known = rs1 & 0x318 == 0 and field(rs1, 16, 16) == 1 and field(rs2, 48, 16) == 1
        _note_configuration(unit, command)
    elif funct == Funct.CONFIG:
        is_known = rs1 & 3 == 1 or not flag(rs1, 2)
    elif funct in _LOAD_FUNCTS:
        is_known = not flag(rs2, 31)
        _check_address(machine, unit, command, rs1)
    elif funct == Funct.MVOUT:
        is_known = not flag(rs2, 31)
        if not _is_in_memory(rs1):
            complain_of_operand(machine, unit, command, Misuse.MX_HOST_ADDRESS, 0, rs1, 0)
    elif funct == Funct.LOOP_ADDRESSES_AB:
        _check_address(machine, unit, command, rs1)
        _check_address(machine, unit, command, rs2)
    elif funct == Funct.LOOP_BOUNDS:
        is_known = rs1 == 0
    elif funct == Funct.MX_SCALES:
        _note_configuration(unit, command)
    elif funct == Funct.LOOP:
        is_known = rs1 & ~_LOOP_RS1 == 0 and field(rs2, 0, 32) & ~_LOOP_RS2 == 0
        _note_loop(unit, command)
    elif funct not in _PLAIN_FUNCTS:
        complain(machine, unit, command, Misuse.UNSUPPORTED_FUNCT)
    if not is_known:
        complain(machine, unit, command, Misuse.UNSUPPORTED_OPTION)


@inlined
def _write_scale_pair(machine: Machine, unit: Gemmini, address: int, low: int, high: int) -> None:
    """Two pairs make a row, which goes where the second belongs."""
    mx = unit.mx
    side, offset = divmod(address - SCALES_START, SCALE_SIDE_BYTES)
    writer = mx.scale_writers[side]
    if writer.address == 0:
        writer.address, writer.low, writer.high = address, low, high
        return
    if writer.address != address & -SCALE_ROW_BYTES or writer.address == address:
        complain_of_operand(machine, unit, unit.sent[0], Misuse.MX_MIXED_ROW, 0, writer.address, address)
    writer.address, format = 0, _settings_in_force(unit).a_format
    if offset >= 2 * SCALE_BUFFER_BYTES and format != Format.FP8:
        return  # only in fp8 do these addresses wrap round to the buffers
    place = 2 * side * SCALE_BUFFER_BYTES + (offset % (2 * SCALE_BUFFER_BYTES) & -SCALE_ROW_BYTES)
    if flag(mx.in_use, place // SCALE_BUFFER_BYTES):
        complain_of_operand(machine, unit, unit.sent[0], Misuse.MX_IN_USE, 0, address, 0)
    for byte in range(8):
        mx.scales[place + byte] = (writer.high << 32 | writer.low) >> 8 * byte & 0xFF
        mx.scales[place + 8 + byte] = (high << 32 | low) >> 8 * byte & 0xFF
    mx.scale_rows[place // SCALE_ROW_BYTES] = block_edge(format)


@inlined
def _write_table(machine: Machine, unit: Gemmini, place: int, word: int) -> None:
    """A set of tables takes effect with its last word."""
    mx = unit.mx
    for byte in range(4):
        mx.staged_tables[place + byte] = word >> 8 * byte & 0xFF
    if (place + 4) % TABLE_SET_BYTES == 0:
        if flag(mx.in_use, FIRST_TABLE_SET + place // TABLE_SET_BYTES):
            complain_of_operand(machine, unit, unit.sent[0], Misuse.MX_IN_USE, 0, TABLES_START + place, 0)
        mx.loaded_tables |= 1 << place // TABLE_SET_BYTES
        for byte in range(place + 4 - TABLE_SET_BYTES, place + 4):
            mx.tables[byte] = mx.staged_tables[byte]


@inlined
def is_table_word(address: int) -> bool:
    return 0 <= address - TABLES_START < TABLE_SETS * TABLE_SET_BYTES


@inlined
def is_scale_word(address: int) -> bool:
    return 0 <= address - SCALES_START < 2 * SCALE_SIDE_BYTES


@outlined
def write_memories(machine: Machine, unit: Gemmini, address: int, word: int) -> bool:
    """False if the address is in neither the tables nor the scale buffers."""
    mx = unit.mx
    if is_table_word(address):
        _write_table(machine, unit, address - TABLES_START, word)
    elif not is_scale_word(address):
        return False
    elif mx.word_address == 0 and address & 4 == 0:
        mx.word_address, mx.word = address, word
    elif address == mx.word_address + 4:
        mx.word_address = 0
        _write_scale_pair(machine, unit, address - 4, mx.word, word)
    else:
        complain_of_operand(machine, unit, unit.sent[0], Misuse.MX_BROKEN_PAIR, 0, address, 0)
    return True


@outlined
def write_window(
    machine: Machine, unit: Gemmini, warp: Warp, micro_op: MicroOp, footprint: Footprint
) -> None:
    """Two stores make a group. In fp6 and fp4, two groups share their bytes."""
    mx, command, settings = unit.mx, unit.sent[0], _settings_in_force(unit)
    address = window_offset(footprint.addresses[0])
    is_whole = micro_op.op == Op.SH and warp.mask == (1 << DIM) - 1 and address & 31 == 0
    for lane in range(DIM * is_whole):
        is_whole &= window_offset(footprint.addresses[lane]) == address + 2 * lane
    if mx.window_stores == 0:
        mx.window_address = address
    stores = 2 if settings.output_format == Format.FP8 else 4
    offset = (mx.window_address - WINDOW) // stores
    if not is_whole or settings.output_format == Format.BF16 or offset + GROUP > machine.shared_bytes:
        complain(machine, unit, command, Misuse.MX_WINDOW)
        return
    for lane in range(DIM):
        value = read_lane(machine, warp, micro_op.rs2, lane) & 0xFFFF
        mx.group[lane], mx.group[DIM + lane] = mx.window_half[lane], value
        mx.window_half[lane] = value
    mx.window_stores += 1
    if mx.window_stores & 1 != 0:
        return
    command.order.is_window = True
    requantize(machine, unit, command, settings, mx.window_row)
    if settings.output_format != Format.FP8:
        mx.window_row = mx.window_row + 1 if mx.window_row + 1 < settings.size_i * GROUP else 0
        pair_rows(mx, mx.window_even_row)
    if mx.window_stores >= stores:
        mx.window_stores = 0
        write_group(machine, unit, command, offset, 1)
    if mx.unsent_scales != 0 and not machine.is_functional:
        wake(machine, unit)
