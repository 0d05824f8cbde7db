"""The functional run's short way through common instructions, for a warp whose lanes are all on.

The rules are those of `semantics`. An instruction that could fault or diverge, or that an observer must see,
is left untouched for `execute`. A function here that returns False has left its instruction so.
"""

from simt.engine.native.compiler import inlined, outlined, rare
from simt.engine.native.layout import U32, Array
from simt.engine.native.vectors import equal, gather, less_unsigned, load, splat, store, store_low_bytes
from simt.engine.observers.defects.accesses import watch_load
from simt.engine.observers.defects.muon.registers import involves_unwritten
from simt.engine.observers.sampling import tally_index
from simt.engine.observers.warming import warm_caches
from simt.engine.semantics.basics import VECTOR_MASK
from simt.engine.semantics.bf16 import nearest_bf16, round_bf16_vector, settled_bf16_lanes, widen_bf16
from simt.engine.semantics.branches import branching_lanes, note_loop
from simt.engine.semantics.floating import (
    FUSED,
    execute_convert,
    nearest_even,
    round_vector,
    rounding_mode,
    settled_lanes,
    unrounded_result,
)
from simt.engine.semantics.integer import integer_result
from simt.engine.semantics.memory import access_bytes, extract, lane_offsets, window_offset, word_index
from simt.engine.semantics.renaming import lacks_register
from simt.engine.semantics.rounding import Mode
from simt.engine.state.codes import WORD_MASK, Stop
from simt.engine.state.machine import NOT_DIVERGED, Core, Machine, Warp
from simt.engine.state.memory import (
    PAGE_BITS,
    PAGE_BYTES,
    PAGE_WORDS,
    VECTOR_LANES,
    WHOLE_WORD,
    MicroOp,
    Pattern,
)
from simt.target.addresses import SHARED_BASE
from simt.target.isa.micro_op import Variant
from simt.target.isa.ops import BRANCHES, LOADS, Op, OpGroup

_INTEGER, _UNROUNDED, _CONVERT = OpGroup.INTEGER.ops, OpGroup.UNROUNDED.ops, OpGroup.CONVERT.ops
_LEFT = -1  # in place of the next PC


@inlined
def _integer(op: int, micro_op: MicroOp, registers: Array[U32], lanes: int, pc: int) -> bool:
    a, b, target = micro_op.rs1 * lanes, micro_op.rs2 * lanes, micro_op.rd * lanes
    if target == 0:
        return True
    for first in range(0, lanes, VECTOR_LANES):
        own = registers + first
        store(own + target, integer_result(op, load(own + a), load(own + b) + micro_op.imm, pc))
    return True


@rare
def _round_in_doubt(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp, first: int) -> None:
    if micro_op.variant == Variant.BF16:
        round_bf16_vector(machine, core, warp, micro_op, first)
    else:
        round_vector(machine, core, warp, micro_op, first)


@inlined
def _rounded(
    op: int, machine: Machine, core: Core, warp: Warp, micro_op: MicroOp, registers: Array[U32], lanes: int
) -> bool:
    target = micro_op.rd * lanes
    if rounding_mode(warp, micro_op) != Mode.NEAREST_EVEN or target == 0:
        return False
    for first in range(0, lanes, VECTOR_LANES):
        own = registers + first
        a, b = load(own + micro_op.rs1 * lanes), load(own + micro_op.rs2 * lanes)
        c = load(own + micro_op.rs3 * lanes)
        if micro_op.variant == Variant.BF16:
            a, b, c = widen_bf16(a), widen_bf16(b), widen_bf16(c)
            single = nearest_even(op, a, b, c)
            result, settled = nearest_bf16(single), settled_bf16_lanes(warp, op, a, b, c, single)
        else:
            result = nearest_even(op, a, b, c)
            settled = settled_lanes(warp, op, a, b, result)
        if settled == VECTOR_MASK:
            store(own + target, result)
        else:
            _round_in_doubt(machine, core, warp, micro_op, first)
    return True


@inlined
def _unrounded(op: int, warp: Warp, micro_op: MicroOp, registers: Array[U32], lanes: int) -> bool:
    if micro_op.variant == Variant.BF16 or micro_op.rd == 0:
        return False
    for first in range(0, lanes, VECTOR_LANES):
        own = registers + first
        a, b = load(own + micro_op.rs1 * lanes), load(own + micro_op.rs2 * lanes)
        store(own + micro_op.rd * lanes, unrounded_result(warp, op, a, b, VECTOR_MASK))
    return True


@inlined
def _branch(
    op: int, warp: Warp, micro_op: MicroOp, registers: Array[U32], lanes: int, pc: int, step: int
) -> int:
    taking = 0
    for first in range(0, lanes, VECTOR_LANES):
        own = registers + first
        taking |= (
            branching_lanes(op, load(own + micro_op.rs1 * lanes), load(own + micro_op.rs2 * lanes)) << first
        )
    if taking == 0:
        return pc + step
    if taking != (1 << lanes) - 1 or micro_op.imm & (step - 1) != 0:
        return _LEFT
    note_loop(warp, micro_op, pc)
    return (pc + micro_op.imm) & WORD_MASK


@inlined
def _displacement(micro_op: MicroOp) -> int:
    return micro_op.imm + (micro_op.variant == Variant.SHARED_SPACE) * SHARED_BASE


@inlined
def _is_shared(machine: Machine, micro_op: MicroOp, address: int) -> bool:
    """Whether the address is in shared memory that this instruction can reach."""
    is_reached = (micro_op.variant == Variant.SHARED_SPACE) == machine.rules.has_shared_space
    return is_reached and window_offset(address) < machine.shared_bytes


@inlined
def _is_row(bases: Array[U32], lanes: int) -> bool:
    """Whether each lane's address is that of the word after its neighbour's."""
    agreeing = VECTOR_MASK
    for first in range(0, lanes, VECTOR_LANES):
        agreeing &= equal(load(bases + first), lane_offsets(first) + bases[0])
    return agreeing == VECTOR_MASK


@inlined
def _is_uniform(bases: Array[U32], lanes: int) -> bool:
    agreeing = VECTOR_MASK
    for first in range(0, lanes, VECTOR_LANES):
        agreeing &= equal(load(bases + first), splat(bases[0]))
    return agreeing == VECTOR_MASK


@inlined
def _stays_in_page(bases: Array[U32], lanes: int, displacement: int, size: int, end: int) -> bool:
    """Whether every lane is aligned, and in the first `end` bytes of lane 0's page."""
    start, staying = (bases[0] + displacement) & -PAGE_BYTES, VECTOR_MASK
    for first in range(0, lanes, VECTOR_LANES):
        offsets = load(bases + first) + (displacement - start)
        staying &= less_unsigned(offsets | (offsets & (size - 1)) << PAGE_BITS, splat(end))
    return staying == VECTOR_MASK


@inlined
def _shared_end(machine: Machine, address: int) -> int:
    """How much of this page of the window is shared memory."""
    return min(machine.shared_bytes - window_offset(address & -PAGE_BYTES), PAGE_BYTES)


@inlined
def _show_global_load(
    machine: Machine, core: Core, warp: Warp, micro_op: MicroOp, bases: Array[U32], lanes: int, pc: int
) -> None:
    footprint = machine.footprint
    for first in range(0, lanes, VECTOR_LANES):
        store(footprint.addresses + first, load(bases + first) + micro_op.imm)
    is_single = _is_uniform(bases, lanes)
    footprint.pattern = Pattern.SINGLE.value if is_single else Pattern.SCATTERED.value
    footprint.lanes = 1 if is_single else (1 << lanes) - 1
    footprint.shared_lanes = 0
    warp.pc = pc
    watch_load(machine, core, warp, micro_op, footprint)
    if machine.sampler.is_skipping:
        warm_caches(machine, core, footprint, False)


@inlined
def _load(
    op: int,
    machine: Machine,
    core: Core,
    warp: Warp,
    micro_op: MicroOp,
    registers: Array[U32],
    lanes: int,
    pc: int,
) -> bool:
    bases, target = registers + micro_op.rs1 * lanes, registers + micro_op.rd * lanes
    displacement, size = _displacement(micro_op), access_bytes(op)
    leading = (bases[0] + displacement) & WORD_MASK
    if micro_op.rd == 0:
        return False
    if _is_shared(machine, micro_op, leading):
        if not _stays_in_page(bases, lanes, displacement, size, _shared_end(machine, leading)):
            return False
        words = core.window[window_offset(leading) >> PAGE_BITS].words + 0
    else:
        is_global = window_offset(leading & -PAGE_BYTES) >= machine.window_bytes
        if not is_global or micro_op.variant == Variant.SHARED_SPACE:
            return False
        if not _stays_in_page(bases, lanes, displacement, size, PAGE_BYTES):
            return False
        _show_global_load(machine, core, warp, micro_op, bases, lanes, pc)
        words = machine.pages[leading >> PAGE_BITS].words + 0
    if op == Op.LW and _is_row(bases, lanes):
        for first in range(0, lanes, VECTOR_LANES):
            store(target + first, load(words + (word_index(leading) + first)))
    elif _is_uniform(bases, lanes):
        value = extract(op, splat(words[word_index(leading)]), splat(leading))
        for first in range(0, lanes, VECTOR_LANES):
            store(target + first, value)
    else:
        for first in range(0, lanes, VECTOR_LANES):
            addresses = load(bases + first) + displacement
            store(target + first, extract(op, gather(words, addresses >> 2 & (PAGE_WORDS - 1)), addresses))
    return True


@inlined
def _store_row(machine: Machine, core: Core, micro_op: MicroOp, registers: Array[U32], lanes: int) -> bool:
    bases, values = registers + micro_op.rs1 * lanes, registers + micro_op.rs2 * lanes
    leading = (bases[0] + _displacement(micro_op)) & WORD_MASK
    if not _is_shared(machine, micro_op, leading) or leading & 3 != 0 or not _is_row(bases, lanes):
        return False
    page, index = core.window[window_offset(leading) >> PAGE_BITS], word_index(leading)
    if not page.is_plain or page.has_writers or 4 * (index + lanes) > _shared_end(machine, leading):
        return False
    for first in range(0, lanes, VECTOR_LANES):
        store(page.words + (index + first), load(values + first))
        store_low_bytes(page.written + (index + first), splat(WHOLE_WORD))
    return True


@inlined
def _carry_out(
    machine: Machine, core: Core, warp: Warp, micro_op: MicroOp, registers: Array[U32], lanes: int, pc: int
) -> int:
    """The next PC, or `_LEFT`. The commonest operations are named, so that one jump finds each one's code."""
    op, step = micro_op.op, machine.instruction_bytes
    if op == Op.ADD:
        is_done = _integer(Op.ADD, micro_op, registers, lanes, pc)
    elif op == Op.LW:
        is_done = _load(Op.LW, machine, core, warp, micro_op, registers, lanes, pc)
    elif op == Op.SW:
        is_done = _store_row(machine, core, micro_op, registers, lanes)
    elif op == Op.FMADD:
        is_done = _rounded(Op.FMADD, machine, core, warp, micro_op, registers, lanes)
    elif op == Op.FMUL:
        is_done = _rounded(Op.FMUL, machine, core, warp, micro_op, registers, lanes)
    elif op == Op.FADD:
        is_done = _rounded(Op.FADD, machine, core, warp, micro_op, registers, lanes)
    elif op == Op.FSUB:
        is_done = _rounded(Op.FSUB, machine, core, warp, micro_op, registers, lanes)
    elif op == Op.FMAX:
        is_done = _unrounded(Op.FMAX, warp, micro_op, registers, lanes)
    elif op in _INTEGER:
        is_done = _integer(op, micro_op, registers, lanes, pc)
    elif op in BRANCHES:
        return _branch(op, warp, micro_op, registers, lanes, pc, step)
    elif op in _UNROUNDED:
        is_done = _unrounded(op, warp, micro_op, registers, lanes)
    elif op in LOADS:
        is_done = _load(op, machine, core, warp, micro_op, registers, lanes, pc)
    elif op in FUSED:
        is_done = _rounded(op, machine, core, warp, micro_op, registers, lanes)
    elif op in _CONVERT and micro_op.variant != Variant.BF16:
        warp.pc = pc
        execute_convert(machine, core, warp, micro_op)
        is_done = True
    else:
        is_done = False
    return pc + step if is_done else _LEFT


@inlined
def _run(machine: Machine, core: Core, warp: Warp, length: int, lanes: int, is_muon: bool) -> int:
    sampler, registers, pc = machine.sampler, warp.registers, warp.pc
    page, is_skipping = pc >> PAGE_BITS, sampler.is_skipping
    micro_ops = machine.pages[page].code.micro_ops
    left = length
    while left != 0 and pc >> PAGE_BITS == page and machine.stop.reason == Stop.RUNNING:
        micro_op = micro_ops[word_index(pc)]
        index = tally_index(sampler, pc) if is_skipping else 0
        if is_skipping and sampler.notices[index] != 0:
            break
        if is_muon and (lacks_register(machine, warp, micro_op.rd) or involves_unwritten(warp, micro_op)):
            break
        following = _carry_out(machine, core, warp, micro_op, registers, lanes, pc)
        if following == _LEFT:
            break
        if is_skipping:
            sampler.tallies[index].executions += 1
        pc = following
        left -= 1
    warp.pc = pc & WORD_MASK
    core.instructions += length - left
    core.lane_instructions += (length - left) * lanes
    return length - left


@outlined
def _run_one_vector(machine: Machine, core: Core, warp: Warp, length: int) -> int:
    return _run(machine, core, warp, length, VECTOR_LANES, False)


@outlined
def _run_two_vectors(machine: Machine, core: Core, warp: Warp, length: int) -> int:
    return _run(machine, core, warp, length, 2 * VECTOR_LANES, machine.is_muon)


@outlined
def _run_vectors(machine: Machine, core: Core, warp: Warp, length: int) -> int:
    return _run(machine, core, warp, length, machine.lanes, machine.is_muon)


@inlined
def run_whole_warp(machine: Machine, core: Core, warp: Warp, length: int) -> int:
    """Run up to `length` instructions, and say how many that was."""
    if warp.mask != (1 << machine.stride) - 1 or warp.meet_depth != NOT_DIVERGED or machine.is_observed:
        return 0
    if machine.lanes == VECTOR_LANES and not machine.is_muon:
        return _run_one_vector(machine, core, warp, length)
    if machine.lanes == 2 * VECTOR_LANES:
        return _run_two_vectors(machine, core, warp, length)
    return _run_vectors(machine, core, warp, length)
