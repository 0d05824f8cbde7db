"""The functional run's short way through common instructions, for a warp whose lanes are all on.

The rules are those of `semantics`. An instruction that could fault or diverge, or that an observer must see,
is left untouched for `execute`. A function here that returns False has left its instruction so.
"""

from simt.engine.native.compiler import inlined, outlined, rare
from simt.engine.native.layout import U32, Array
from simt.engine.native.vectors import (
    equal,
    gather,
    lane_numbers,
    less_unsigned,
    load,
    splat,
    store,
    store_low_bytes,
)
from simt.engine.observers.defects.accesses import watch_load
from simt.engine.observers.defects.muon.registers import involves_unwritten
from simt.engine.observers.sampling import has_notice, tally_straight, unnoticed_instructions
from simt.engine.observers.warming import warm_caches
from simt.engine.semantics.basics import VECTOR_MASK, next_pc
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
from simt.engine.semantics.memory import (
    access_bytes,
    extract,
    micro_op_at,
    window_offset,
    word_index,
)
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
def _taking_lanes(micro_op: MicroOp, registers: Array[U32], lanes: int) -> int:
    taking = 0
    for first in range(0, lanes, VECTOR_LANES):
        a, b = (
            load(registers + (micro_op.rs1 * lanes + first)),
            load(registers + (micro_op.rs2 * lanes + first)),
        )
        taking |= branching_lanes(micro_op.op, a, b) << first
    return taking


@inlined
def _displacement(micro_op: MicroOp) -> int:
    return micro_op.imm + (micro_op.variant == Variant.SHARED_SPACE) * SHARED_BASE


@inlined
def _shared_room(machine: Machine, micro_op: MicroOp, address: int) -> int:
    """The bytes of shared memory that the instruction can reach from an address on. It may be negative."""
    if (micro_op.variant == Variant.SHARED_SPACE) != machine.rules.has_shared_space:
        return 0
    return machine.shared_bytes - window_offset(address)


@inlined
def _has_stride(bases: Array[U32], lanes: int, stride: int) -> bool:
    """Whether each lane's address is so many bytes after its neighbour's."""
    differences = splat(0)
    for first in range(0, lanes, VECTOR_LANES):
        differences = differences | load(bases + first) ^ (lane_numbers() + first) * stride + bases[0]
    return equal(differences, splat(0)) == VECTOR_MASK


@inlined
def _is_row(bases: Array[U32], lanes: int, leading: int) -> bool:
    return _has_stride(bases, lanes, 4) and word_index(leading) <= PAGE_WORDS - lanes


@inlined
def _stays_in_page(bases: Array[U32], lanes: int, displacement: int, size: int, end: int) -> bool:
    """Whether every lane is aligned, and in the first `end` bytes of lane 0's page."""
    start, staying = (bases[0] + displacement) & -PAGE_BYTES, VECTOR_MASK
    for first in range(0, lanes, VECTOR_LANES):
        offsets = load(bases + first) + (displacement - start)
        staying &= less_unsigned(offsets | (offsets & (size - 1)) << PAGE_BITS, splat(min(end, PAGE_BYTES)))
    return staying == VECTOR_MASK


@inlined
def _copy_out(
    op: int, words: Array[U32], micro_op: MicroOp, registers: Array[U32], lanes: int, pattern: int
) -> None:
    bases, target = registers + micro_op.rs1 * lanes, registers + micro_op.rd * lanes
    leading = bases[0] + micro_op.imm
    if pattern == Pattern.CONSECUTIVE:
        for first in range(0, lanes, VECTOR_LANES):
            store(target + first, load(words + (word_index(leading) + first)))
    elif pattern == Pattern.SINGLE:
        value = extract(op, splat(words[word_index(leading)]), splat(leading))
        for first in range(0, lanes, VECTOR_LANES):
            store(target + first, value)
    else:
        for first in range(0, lanes, VECTOR_LANES):
            addresses = load(bases + first) + micro_op.imm
            store(target + first, extract(op, gather(words, addresses >> 2 & (PAGE_WORDS - 1)), addresses))


@inlined
def _load_shared(
    op: int, machine: Machine, core: Core, micro_op: MicroOp, registers: Array[U32], lanes: int
) -> bool:
    bases, displacement, size = registers + micro_op.rs1 * lanes, _displacement(micro_op), access_bytes(op)
    leading = (bases[0] + displacement) & WORD_MASK
    room = _shared_room(machine, micro_op, leading)
    if room < 4 * lanes or leading & (size - 1) != 0 or micro_op.rd == 0:
        return False
    words = core.window[window_offset(leading) >> PAGE_BITS].words
    if op == Op.LW and _is_row(bases, lanes, leading):
        _copy_out(op, words, micro_op, registers, lanes, Pattern.CONSECUTIVE)
    elif _has_stride(bases, lanes, 0):
        _copy_out(op, words, micro_op, registers, lanes, Pattern.SINGLE)
    elif _stays_in_page(bases, lanes, displacement, size, room + (leading & (PAGE_BYTES - 1))):
        _copy_out(op, words, micro_op, registers, lanes, Pattern.SCATTERED)
    else:
        return False
    return True


@outlined
def _load_global(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp) -> bool:
    lanes, op, footprint = machine.lanes, micro_op.op, machine.footprint
    bases = warp.registers + micro_op.rs1 * lanes
    leading = (bases[0] + micro_op.imm) & WORD_MASK
    if window_offset(leading & -PAGE_BYTES) < machine.window_bytes or micro_op.variant != Variant.PLAIN:
        return False
    if micro_op.rd == 0 or not _stays_in_page(bases, lanes, micro_op.imm, access_bytes(op), PAGE_BYTES):
        return False
    for first in range(0, lanes, VECTOR_LANES):
        store(footprint.addresses + first, load(bases + first) + micro_op.imm)
    footprint.pattern, footprint.lanes, footprint.shared_lanes = Pattern.SCATTERED, warp.mask, 0
    if op == Op.LW and _has_stride(bases, lanes, 4):
        footprint.pattern = Pattern.CONSECUTIVE
    elif _has_stride(bases, lanes, 0):
        footprint.pattern, footprint.lanes = Pattern.SINGLE, 1
    watch_load(machine, core, warp, micro_op, footprint)
    if machine.sampler.is_skipping:
        warm_caches(machine, core, footprint, False)
    _copy_out(
        op, machine.pages[leading >> PAGE_BITS].words, micro_op, warp.registers, lanes, footprint.pattern
    )
    return True


@inlined
def _store_row(machine: Machine, core: Core, micro_op: MicroOp, registers: Array[U32], lanes: int) -> bool:
    bases, values = registers + micro_op.rs1 * lanes, registers + micro_op.rs2 * lanes
    leading = (bases[0] + _displacement(micro_op)) & WORD_MASK
    if _shared_room(machine, micro_op, leading) < 4 * lanes or leading & 3 != 0:
        return False
    page, index = core.window[window_offset(leading) >> PAGE_BITS], word_index(leading)
    if not _is_row(bases, lanes, leading) or not page.is_plain or page.has_writers:
        return False
    for first in range(0, lanes, VECTOR_LANES):
        store(page.words + (index + first), load(values + first))
        store_low_bytes(page.written + (index + first), splat(WHOLE_WORD))
    return True


@inlined
def _carry_out(
    machine: Machine, core: Core, warp: Warp, micro_op: MicroOp, registers: Array[U32], lanes: int, pc: int
) -> bool:
    """An instruction that goes on to the next. The commonest are named, so that one jump finds their code."""
    op = micro_op.op
    if op == Op.ADD:
        return _integer(Op.ADD, micro_op, registers, lanes, pc)
    if op == Op.LW:
        return _load_shared(Op.LW, machine, core, micro_op, registers, lanes)
    if op == Op.SW:
        return _store_row(machine, core, micro_op, registers, lanes)
    if op == Op.FMADD:
        return _rounded(Op.FMADD, machine, core, warp, micro_op, registers, lanes)
    if op == Op.FMUL:
        return _rounded(Op.FMUL, machine, core, warp, micro_op, registers, lanes)
    if op == Op.FADD:
        return _rounded(Op.FADD, machine, core, warp, micro_op, registers, lanes)
    if op == Op.FSUB:
        return _rounded(Op.FSUB, machine, core, warp, micro_op, registers, lanes)
    if op == Op.FMAX:
        return _unrounded(Op.FMAX, warp, micro_op, registers, lanes)
    if op in _INTEGER:
        return _integer(op, micro_op, registers, lanes, pc)
    if op in _UNROUNDED:
        return _unrounded(op, warp, micro_op, registers, lanes)
    if op in LOADS:
        return _load_shared(op, machine, core, micro_op, registers, lanes)
    return op in FUSED and _rounded(op, machine, core, warp, micro_op, registers, lanes)


@inlined
def _is_suspect(machine: Machine, warp: Warp, micro_op: MicroOp) -> bool:
    return lacks_register(machine, warp, micro_op.rd) or involves_unwritten(warp, micro_op)


@inlined
def _run_straight(
    machine: Machine, core: Core, warp: Warp, length: int, lanes: int, step: int, is_muon: bool
) -> int:
    """The loop that matters. It keeps few values and makes few calls, so that they stay in host registers."""
    sampler, registers = machine.sampler, warp.registers
    micro_ops = machine.pages[warp.pc >> PAGE_BITS].code.micro_ops + word_index(warp.pc)
    length = min(length, (PAGE_BYTES - (warp.pc & (PAGE_BYTES - 1))) // step)
    if sampler.is_skipping:
        length = unnoticed_instructions(sampler, warp.pc, length)
    for position in range(length):
        micro_op = micro_ops[position * (step >> 2)]
        if is_muon and _is_suspect(machine, warp, micro_op):
            return position
        if not _carry_out(machine, core, warp, micro_op, registers, lanes, warp.pc + position * step):
            return position
    return length


@inlined
def _cross(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp, lanes: int) -> bool:
    """An instruction that ends a straight run: it may jump, or call the host."""
    op, following = micro_op.op, next_pc(machine, warp)
    if op in BRANCHES:
        taking = _taking_lanes(micro_op, warp.registers, lanes)
        if taking != 0:
            if taking != warp.mask or micro_op.imm & (machine.instruction_bytes - 1) != 0:
                return False
            note_loop(warp, micro_op, warp.pc)
            following = (warp.pc + micro_op.imm) & WORD_MASK
    elif op in _CONVERT and micro_op.variant != Variant.BF16:
        execute_convert(machine, core, warp, micro_op)
    elif op not in LOADS or not _load_global(machine, core, warp, micro_op):
        return False
    warp.pc = following
    return True


@inlined
def _run(machine: Machine, core: Core, warp: Warp, length: int, lanes: int, step: int, is_muon: bool) -> int:
    sampler, left = machine.sampler, length
    while left != 0 and machine.stop.reason == Stop.RUNNING:
        start = warp.pc
        count = _run_straight(machine, core, warp, left, lanes, step, is_muon)
        pc = warp.pc = (start + count * step) & WORD_MASK
        micro_op = micro_op_at(machine, pc)
        goes_on = (
            count != left
            and not (sampler.is_skipping and has_notice(sampler, pc))
            and not (is_muon and _is_suspect(machine, warp, micro_op))
            and _cross(machine, core, warp, micro_op, lanes)
        )
        left -= count + goes_on
        if sampler.is_skipping:
            tally_straight(sampler, start, count + goes_on)
        if not goes_on:
            break
    core.instructions += length - left
    core.lane_instructions += (length - left) * lanes
    return length - left


@outlined
def _run_as_vortex(machine: Machine, core: Core, warp: Warp, length: int) -> int:
    return _run(machine, core, warp, length, 8, 4, False)


@outlined
def _run_as_muon(machine: Machine, core: Core, warp: Warp, length: int) -> int:
    return _run(machine, core, warp, length, 16, 8, True)


@outlined
def _run_any(machine: Machine, core: Core, warp: Warp, length: int) -> int:
    return _run(machine, core, warp, length, machine.lanes, machine.instruction_bytes, machine.is_muon)


@inlined
def run_whole_warp(machine: Machine, core: Core, warp: Warp, length: int) -> int:
    """Run up to `length` instructions, and say how many that was."""
    if warp.mask != (1 << machine.stride) - 1 or warp.meet_depth != NOT_DIVERGED or machine.is_observed:
        return 0
    if machine.lanes == 8 and machine.instruction_bytes == 4 and not machine.is_muon:
        return _run_as_vortex(machine, core, warp, length)
    if machine.lanes == 16 and machine.instruction_bytes == 8 and machine.is_muon:
        return _run_as_muon(machine, core, warp, length)
    return _run_any(machine, core, warp, length)
