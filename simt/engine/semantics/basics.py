"""What every instruction needs: registers, the next PC, stopping, and the host."""

from simt.engine.native.compiler import inlined, rare
from simt.engine.native.layout import Words
from simt.engine.native.scalars import call_address, highest_bit, lowest_bit
from simt.engine.native.vectors import load, prefetch_words, select, store
from simt.engine.state.codes import WORD_MASK, Stop
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.memory import MicroOp
from simt.target.isa.choices import Leader

NO_LANE = -1
VECTOR_MASK = 0xFF


@inlined
def read_vector(machine: Machine, warp: Warp, register: int, first_lane: int) -> Words:
    return load(warp.registers + (register * machine.stride + first_lane))


@inlined
def write_vector(machine: Machine, warp: Warp, register: int, first_lane: int, value: Words) -> None:
    """Write the active ones of eight lanes."""
    if register != 0:
        place = warp.registers + (register * machine.stride + first_lane)
        store(place, select(warp.mask >> first_lane, value, load(place)))


@inlined
def prefetch_registers(machine: Machine, warp: Warp, micro_op: MicroOp) -> None:
    """The registers of many cores outgrow the host's cache, but a fetch names them cycles ahead."""
    prefetch_words(warp.registers + micro_op.rs1 * machine.stride)
    prefetch_words(warp.registers + micro_op.rs2 * machine.stride)
    prefetch_words(warp.registers + micro_op.rs3 * machine.stride)
    prefetch_words(warp.registers + micro_op.rd * machine.stride)


@inlined
def read_lane(machine: Machine, warp: Warp, register: int, lane: int) -> int:
    return warp.registers[register * machine.stride + lane]


@inlined
def write_lane(machine: Machine, warp: Warp, register: int, lane: int, value: int) -> None:
    if register != 0:
        warp.registers[register * machine.stride + lane] = value


@inlined
def deciding_lane(machine: Machine, warp: Warp) -> int:
    """The lane whose operand counts when the warp can use only one."""
    return lowest_bit(warp.mask) & 31 if machine.rules.leader == Leader.LOWEST else highest_bit(warp.mask | 1)


@inlined
def read_scalar(machine: Machine, warp: Warp, register: int) -> int:
    return read_lane(machine, warp, register, deciding_lane(machine, warp))


@inlined
def next_pc(machine: Machine, warp: Warp) -> int:
    return (warp.pc + machine.instruction_bytes) & WORD_MASK


@inlined
def warp_number(machine: Machine, core: Core, warp: Warp) -> int:
    return core.index * machine.warp_count + warp.index


@inlined
def first_hart(machine: Machine, core: Core, warp: Warp) -> int:
    return warp_number(machine, core, warp) * machine.lanes


@rare
def stop(machine: Machine, core: Core, warp: Warp, reason: int, detail: int, lane: int) -> None:
    """End the run at this warp's current instruction. The first reason stands."""
    record = machine.stop
    if record.reason == Stop.RUNNING:
        record.reason = reason
        record.detail = detail
        record.cycle = machine.cycle
        record.core = core.index
        record.warp = warp.index
        record.lane = lane
        record.pc = warp.pc


@inlined
def ask_host(machine: Machine, request: int, first: int, second: int) -> int:
    return call_address(machine.host, request, first, second)
