"""The tallies of a sampled run.

Each timed cycle goes to the next instruction, of any warp, that does work or releases a barrier. A loop that
waits runs for as long as timing has it, so work is what no such loop has: stores, floats and products.
"""

from simt.engine.native.compiler import inlined, outlined, rare
from simt.engine.native.scalars import lowest_bit
from simt.engine.native.vectors import bytes_equal, load_bytes
from simt.engine.observers.profile import note_labels
from simt.engine.semantics.basics import warp_number
from simt.engine.state.codes import NEVER, WORD_MASK
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.memory import MicroOp
from simt.engine.state.sampling import Notice, Sampler, SkipHalt, Tally
from simt.target.isa.choices import COUNTER_ROLES, CSR_COUNT, CsrRole
from simt.target.isa.micro_op import Variant
from simt.target.isa.ops import ExecUnit, Kind, Op

_STACK_POINTER = 2
_NOTICES_AT_ONCE = 32
_ARITHMETIC = frozenset({Kind.MULTIPLY, Kind.HMMA, Kind.WGMMA})


@inlined
def _index(sampler: Sampler, pc: int) -> int:
    return pc >> sampler.code_shift & sampler.code_mask


@inlined
def _is_work(machine: Machine, micro_op: MicroOp) -> bool:
    if micro_op.kind == Kind.STORE:
        return micro_op.rs1 != _STACK_POINTER
    if micro_op.op == Op.CSRRW:
        return machine.rules.csr_roles[micro_op.csr & (CSR_COUNT - 1)] == CsrRole.GEMMINI
    return micro_op.unit == ExecUnit.FPU or micro_op.kind in _ARITHMETIC


@inlined
def _tells_time(machine: Machine, micro_op: MicroOp) -> bool:
    if micro_op.kind != Kind.CSR:
        return micro_op.variant == Variant.IMPLIED  # it has another's PC
    sampler, role = machine.sampler, machine.rules.csr_roles[micro_op.csr & (CSR_COUNT - 1)]
    if role in COUNTER_ROLES:
        sampler.clock_reads += role == CsrRole.CYCLES
        sampler.counters_read_at = min(sampler.counters_read_at, machine.cycle)
    return role in COUNTER_ROLES


@inlined
def tally_of(sampler: Sampler, pc: int) -> Tally:
    return sampler.tallies[_index(sampler, pc)]


@inlined
def has_released(core: Core, warp: Warp, micro_op: MicroOp) -> bool:
    return micro_op.op == Op.BAR and core.parked >> warp.index & 1 == 0


@outlined
def tally_timed(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp, pc: int) -> None:
    """After the instruction at `pc`. One that tells the time stays untimed, so that it is never skipped."""
    sampler, now = machine.sampler, machine.cycle
    index, tally = _index(sampler, pc), tally_of(sampler, pc)
    tally.executions += 1
    sampler.instructions[warp_number(machine, core, warp)] += 1
    if sampler.notices[index] & Notice.UNTIMED != 0 and not _tells_time(machine, micro_op):
        sampler.notices[index] ^= Notice.UNTIMED
        sampler.notices[index] |= Notice.END_MARKER * (micro_op.kind == Kind.END_MARKER)
    is_release = has_released(core, warp, micro_op)
    if is_release:
        sampler.longest_phase = max(sampler.longest_phase, now - sampler.released_at)
        sampler.released_at = now
    if is_release or _is_work(machine, micro_op):
        tally.cycles += now - sampler.worked_at
        sampler.worked_at = now
        if now >= (sampler.turn_from if is_release else sampler.turn_by):
            sampler.tallies, sampler.next_tallies = sampler.next_tallies, sampler.tallies
            sampler.turned_at = now
            sampler.turn_from = sampler.turn_by = NEVER


@rare
def _take_notice(machine: Machine, core: Core, warp: Warp, notices: int) -> bool:
    if notices & Notice.UNTIMED != 0:
        machine.sampler.halt = SkipHalt.UNTIMED
        return False
    if notices & Notice.END_MARKER != 0:
        machine.end_marked_at = NEVER  # the host knows the time
    note_labels(machine, core, warp, warp.pc)
    return True


@inlined
def tally_skipped(machine: Machine, core: Core, warp: Warp) -> bool:
    """Before the warp's next instruction. False if that must be timed instead."""
    sampler = machine.sampler
    index = _index(sampler, warp.pc)
    if sampler.notices[index] != 0 and not _take_notice(machine, core, warp, sampler.notices[index]):
        return False
    sampler.tallies[index].executions += 1
    return True


@inlined
def has_notice(sampler: Sampler, pc: int) -> bool:
    return sampler.notices[_index(sampler, pc)] != 0


@inlined
def unnoticed_instructions(sampler: Sampler, pc: int, most: int) -> int:
    """How many from `pc` on have no notice."""
    index = _index(sampler, pc)
    end = min(index + most, sampler.code_mask + 1)
    first = index & -_NOTICES_AT_ONCE
    noticed = ~bytes_equal(load_bytes(sampler.notices + first), 0) & WORD_MASK & -1 << index - first
    while noticed == 0 and first + _NOTICES_AT_ONCE < end:
        first += _NOTICES_AT_ONCE
        noticed = ~bytes_equal(load_bytes(sampler.notices + first), 0) & WORD_MASK
    return min(first + lowest_bit(noticed), end) - index


@inlined
def tally_straight(sampler: Sampler, pc: int, count: int) -> None:
    """So many instructions from `pc` on have been skipped."""
    first, tallies, mask = _index(sampler, pc), sampler.tallies, sampler.code_mask
    for index in range(first, first + count):
        tallies[index & mask].executions += 1
