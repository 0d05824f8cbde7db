"""Control and status registers. The instruction set's rules give each number its role."""

from simt.engine.gemmini.interface import read_status, send_word
from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.vectors import lane_numbers, splat
from simt.engine.semantics.basics import NO_LANE, deciding_lane, first_hart, read_lane, stop, write_vector
from simt.engine.state.codes import WORD_MASK, Stop
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.memory import VECTOR_LANES, MicroOp
from simt.engine.state.muon.pipeline import CORE_EVENT_COUNT, EVENT_COUNT, CoreEvent
from simt.target.isa.choices import COUNTER_ROLES, CSR_COUNT, CsrOperand, CsrRole, FcsrScope, ReadOnlyWrite
from simt.target.isa.ops import Op

_UPPER_HALF = 0x80  # added to a counter's number
_FIRST_EVENT = 0xB03
_FLAG_BITS = 5
_FLOAT_STATUS = frozenset({CsrRole.FFLAGS, CsrRole.FRM, CsrRole.FCSR})
_KEPT = frozenset({CsrRole.INERT, CsrRole.STORED, CsrRole.CONSTANT})


@inlined
def _first_sharer(machine: Machine, warp: Warp) -> int:
    """Each warp has a copy of fcsr. Where several share one, reads gather the copies and writes set all."""
    return 0 if machine.rules.fcsr_scope == FcsrScope.CORE else warp.index


@inlined
def _last_sharer(machine: Machine, warp: Warp) -> int:
    return machine.warp_count - 1 if machine.rules.fcsr_scope == FcsrScope.CORE else warp.index


@inlined
def _read_float_status(machine: Machine, core: Core, warp: Warp, role: int) -> int:
    flags = 0
    for index in range(_first_sharer(machine, warp), _last_sharer(machine, warp) + 1):
        flags |= core.warps[index].fflags
    return (
        flags
        if role == CsrRole.FFLAGS
        else warp.frm
        if role == CsrRole.FRM
        else warp.frm << _FLAG_BITS | flags
    )


@inlined
def _write_float_status(machine: Machine, core: Core, warp: Warp, role: int, value: int) -> None:
    for index in range(_first_sharer(machine, warp), _last_sharer(machine, warp) + 1):
        if role != CsrRole.FRM:
            core.warps[index].fflags = value & ((1 << _FLAG_BITS) - 1)
        if role != CsrRole.FFLAGS:
            core.warps[index].frm = (value if role == CsrRole.FRM else value >> _FLAG_BITS) & 7


@inlined
def _event_count(machine: Machine, core: Core, event: int) -> int:
    """With no pipeline of Muon's, an instruction passes each stage in one cycle, and nothing stalls."""
    if machine.is_functional or not machine.is_muon:
        return core.instructions * (event < CORE_EVENT_COUNT)
    machine.muon.counts_events = True  # in case the run has made this instruction itself
    return core.muon.events[event] if 0 <= event < EVENT_COUNT else 0


@inlined
def _counter(machine: Machine, core: Core, number: int, role: int) -> int:
    if role == CsrRole.EVENTS:
        return _event_count(machine, core, (number & ~_UPPER_HALF) - _FIRST_EVENT)
    if role == CsrRole.INSTRUCTIONS and machine.is_muon:
        return _event_count(machine, core, CoreEvent.ISSUED)
    if role == CsrRole.CYCLES and not machine.is_functional:
        return machine.cycle
    return core.lane_instructions if role == CsrRole.LANE_INSTRUCTIONS else core.instructions


@outlined
def _read(machine: Machine, core: Core, warp: Warp, number: int, role: int) -> int:
    """Lane 0's value."""
    if role in _FLOAT_STATUS:
        return _read_float_status(machine, core, warp, role)
    if role in _KEPT:
        return core.csr_values[number]
    if role in COUNTER_ROLES:
        return _counter(machine, core, number, role) >> (32 if number & _UPPER_HALF else 0) & WORD_MASK
    if role == CsrRole.GEMMINI:
        return read_status(machine, core)
    if role == CsrRole.WARP:
        return warp.index
    if role == CsrRole.CORE:
        return core.index
    if role == CsrRole.CORE_IN_CLUSTER:
        return core.index_in_cluster
    if role == CsrRole.CLUSTER:
        return core.cluster
    if role == CsrRole.HART:
        return first_hart(machine, core, warp)
    if role == CsrRole.WARP_MASK:
        return core.active
    if role == CsrRole.LANE_MASK:
        return warp.mask
    if role == CsrRole.LANES:
        return machine.lanes
    if role == CsrRole.WARPS:
        return machine.warp_count
    if role == CsrRole.CORES:
        return machine.core_count
    return machine.cores_per_cluster if role == CsrRole.CORES_IN_CLUSTER else 0


@outlined
def _update(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp, role: int, lane: int) -> None:
    """Write, set or clear with one lane's operand."""
    number = micro_op.csr & (CSR_COUNT - 1)
    value = micro_op.imm if micro_op.use_imm else read_lane(machine, warp, micro_op.rs1, lane)
    if micro_op.op != Op.CSRRW:
        if value == 0:
            return
        current = _read(machine, core, warp, number, role)
        value = current | value if micro_op.op == Op.CSRRS else current & ~value
    if role in _FLOAT_STATUS:
        _write_float_status(machine, core, warp, role, value)
    elif role == CsrRole.STORED:
        core.csr_values[number] = value
    elif role == CsrRole.GEMMINI:
        send_word(machine, core, warp, value & WORD_MASK)
    elif role != CsrRole.INERT and machine.rules.read_only_write == ReadOnlyWrite.FAULT:
        stop(machine, core, warp, Stop.READ_ONLY_CSR, number, NO_LANE)


@outlined
def execute_csr(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp) -> None:
    number = micro_op.csr & (CSR_COUNT - 1)
    role = machine.rules.csr_roles[number]
    if role == CsrRole.UNKNOWN:
        stop(machine, core, warp, Stop.UNKNOWN_CSR, number, NO_LANE)
        return
    old = _read(machine, core, warp, number, role)
    if machine.rules.csr_operand == CsrOperand.LEADER:
        _update(machine, core, warp, micro_op, role, deciding_lane(machine, warp))
    else:
        # The unit is narrower than a warp. Each part with an active lane writes its first lane's operand.
        for first in range(0, machine.lanes, machine.sfu_lanes):
            if warp.mask >> first & ((1 << machine.sfu_lanes) - 1) != 0:
                _update(machine, core, warp, micro_op, role, first)
    counts_lanes = role == CsrRole.LANE or role == CsrRole.HART
    for first in range(0, machine.lanes, VECTOR_LANES):
        write_vector(
            machine, warp, micro_op.rd, first, lane_numbers() + (old + first) if counts_lanes else splat(old)
        )
