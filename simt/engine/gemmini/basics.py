"""What every part of the unit needs: fields of commands, and a way to complain of one."""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.semantics.basics import NO_LANE, stop
from simt.engine.state.codes import Stop
from simt.engine.state.gemmini import Command, Gemmini
from simt.engine.state.gemmini_codes import TOLERATED
from simt.engine.state.machine import Machine

# The flags of a local address.
IN_ACCUMULATOR = 1 << 31
ADDS = 1 << 30
IS_RAW = 1 << 29
NOWHERE = 0xFFFFFFFF
# Bits of a loop's rs1, and of its rs2.
ACCUMULATES = 0
SKIP_COMPUTE, SKIP_STORE = 6, 7


@inlined
def field(value: int, low: int, width: int) -> int:
    return value >> low & ((1 << width) - 1)


@inlined
def flag(value: int, bit: int) -> bool:
    return value >> bit & 1 != 0


@inlined
def blocks_in(unit: Gemmini, columns: int) -> int:
    return (columns + unit.dim - 1) // unit.dim


@inlined
def set_command(command: Command, funct: int, rs1: int, rs2: int) -> None:
    command.funct = funct
    command.rs1 = rs1
    command.rs2 = rs2


@outlined
def complain_of_operand(
    machine: Machine, unit: Gemmini, command: Command, problem: int, role: int, first: int, last: int
) -> None:
    """Keep the first case of each problem. A fault also ends the run, at the instruction that sent it."""
    complaint = machine.gemmini_complaints[problem]
    complaint.count += 1
    if complaint.count == 1:
        complaint.cycle = machine.cycle
        complaint.unit = unit.index
        complaint.role = role
        complaint.first = first
        complaint.last = last
        complaint.command = command
    if problem not in TOLERATED and machine.stop.reason == Stop.RUNNING:
        core = machine.cores[command.core]
        stop(machine, core, core.warps[command.warp], Stop.GEMMINI, problem, NO_LANE)
        machine.stop.pc = command.pc


@inlined
def complain(machine: Machine, unit: Gemmini, command: Command, problem: int) -> None:
    complain_of_operand(machine, unit, command, problem, 0, 0, 0)


@inlined
def is_running(machine: Machine) -> bool:
    return machine.stop.reason == Stop.RUNNING
