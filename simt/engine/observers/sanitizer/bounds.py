"""Accesses outside declared arrays and outside a thread's stack.

Machine code does not say which array an access was meant for, so each register has an anchor: the constant
part of the address in it. An instruction that reaches both inside and outside the variable in which its
anchor lies has left that variable, even if it lands in the next one.
"""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import lowest_bit, set_bits
from simt.engine.observers.sanitizer.visits import aim_visit, ask_once, lane_of, report
from simt.engine.semantics.basics import first_hart, read_lane
from simt.engine.semantics.memory import page_at, word_index
from simt.engine.state.codes import WORD_MASK
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.memory import Footprint, MicroOp, Pattern
from simt.engine.state.sanitizer import MARGINS, WRITE_MARK, Actor, Sanitizer, Topic, Zone, ZoneRange
from simt.target.addresses import STACK_STRIDE
from simt.target.isa.ops import Op

STACK_POINTER = 2
_LARGEST_FRAME = 1 << 24
_LOWEST_ANCHOR = 0x10000000  # smaller constants are counts and offsets
# An anchor has the address in its low half, and the lanes for which it holds in its high half.
_LANES_SHIFT = 32
_ANCHOR_LANES = ~WORD_MASK
# Compilers reach one variable from another by adding their distance, or a multiple of a condition. The anchor
# of such a value holds for no lane, and spoils any that it is added to.
_SWITCH = 1
# A sign is such a condition, unless it only rounds a signed quotient: it is then added, or shifted right.
_SIGN = 2
_RIGHT_SHIFTS = frozenset({Op.SRL, Op.SRA})
_INDEXING = _RIGHT_SHIFTS | {Op.SLL, Op.SLT, Op.SLTU, Op.XOR, Op.OR, Op.AND, Op.MUL}


@inlined
def _new_anchor(machine: Machine, warp: Warp, register: int) -> int:
    value = read_lane(machine, warp, register, lowest_bit(warp.mask) & 31)
    return value | warp.mask << _LANES_SHIFT if value >= _LOWEST_ANCHOR else 0


@inlined
def _is_condition(micro_op: MicroOp) -> bool:
    op = micro_op.op
    if op == Op.AND:
        return micro_op.use_imm != 0 and micro_op.imm & (micro_op.imm - 1) == 0
    return op == Op.SLT or op == Op.SLTU


@inlined
def _anchor_of_index(actor: Actor, micro_op: MicroOp) -> int:
    """For the result of a shift, a comparison, a bit operation or a product."""
    first, second = actor.anchors[micro_op.rs1], actor.anchors[micro_op.rs2]
    if micro_op.op in _RIGHT_SHIFTS:
        if micro_op.imm == 31:
            return _SIGN
        if first == _SIGN:
            return 0
    is_derived = _SWITCH <= first <= _SIGN or _SWITCH <= second <= _SIGN
    return _SWITCH if is_derived or _is_condition(micro_op) else 0


@inlined
def follow_anchor(
    machine: Machine, warp: Warp, actor: Actor, micro_op: MicroOp, footprint: Footprint
) -> None:
    """Give the register that an instruction has written its anchor."""
    op = micro_op.op
    anchor = 0
    if op == Op.ADD:
        anchor = actor.anchors[micro_op.rs1]
        if micro_op.use_imm == 0:
            other = actor.anchors[micro_op.rs2]
            anchor, other = anchor * (anchor != _SIGN), other * (other != _SIGN)
            anchor = anchor | other if anchor == 0 or other == 0 else _SWITCH
        elif anchor & _ANCHOR_LANES != 0 and not (
            micro_op.rd == micro_op.rs1 and actor.is_walking[micro_op.rd]
        ):
            anchor = anchor & _ANCHOR_LANES | (anchor + micro_op.imm) & WORD_MASK
        anchor &= warp.mask << _LANES_SHIFT | WORD_MASK
    elif op == Op.SUB:
        anchor = _SWITCH if actor.anchors[micro_op.rs2] != 0 else actor.anchors[micro_op.rs1]
        anchor &= warp.mask << _LANES_SHIFT | WORD_MASK
    elif op in _INDEXING:
        anchor = _anchor_of_index(actor, micro_op)
    elif op == Op.LUI or op == Op.AUIPC or (op == Op.LW and footprint.pattern == Pattern.SINGLE):
        anchor = _new_anchor(machine, warp, micro_op.rd)
    actor.anchors[micro_op.rd] = anchor
    actor.is_walking[micro_op.rd] = False
    actor.anchors[0] = 0


@outlined
def _find_region(sanitizer: Sanitizer, address: int) -> ZoneRange:
    low, high = 0, sanitizer.region_count
    while high - low > 1:
        middle = (low + high) >> 1
        if sanitizer.regions[middle].start <= address:
            low = middle
        else:
            high = middle
    return sanitizer.regions[low]


@inlined
def _region_at(sanitizer: Sanitizer, actor: Actor, address: int) -> ZoneRange:
    if not actor.region.start <= address < actor.region.end:
        actor.region = _find_region(sanitizer, address)
    return actor.region


@inlined
def check_anchor(machine: Machine, actor: Actor, micro_op: MicroOp, footprint: Footprint) -> None:
    sanitizer = machine.sanitizer
    anchor = actor.anchors[micro_op.rs1]
    lanes = footprint.lanes & anchor >> _LANES_SHIFT
    if lanes == 0 or micro_op.rs1 == STACK_POINTER:
        return
    actor.is_walking[micro_op.rs1] = True
    region = _region_at(sanitizer, actor, (anchor + micro_op.imm) & WORD_MASK)
    if region.zone != Zone.VARIABLE and micro_op.imm < 0:  # as in x[i - 1], with nothing named before x
        region = _region_at(sanitizer, actor, anchor & WORD_MASK)
    if region.zone != Zone.VARIABLE:
        return
    outside = 0
    for lane in set_bits(lanes):
        if not region.start <= footprint.addresses[lane] < region.end:
            outside |= 1 << lane
    if outside != lanes:
        ask_once(machine, Topic.INSIDE_ARRAY, sanitizer.visit.record.pc, region.start)
    if outside != 0:
        aim_visit(sanitizer, lowest_bit(outside), footprint.addresses[lowest_bit(outside)], 1)
        report(machine, Topic.OUTSIDE_ARRAY, region.start)


@outlined
def check_transfer(machine: Machine, origin: int, start: int, end: int) -> None:
    """A row of a DMA transfer, whose anchor is the address that its command gave."""
    sanitizer = machine.sanitizer
    visit = sanitizer.visit
    region = _region_at(sanitizer, visit.actor, origin)
    if region.zone != Zone.VARIABLE:
        return
    if start < region.end:
        ask_once(machine, Topic.INSIDE_ARRAY, visit.record.pc, region.start)
    if end > region.end:
        aim_visit(sanitizer, lane_of(visit.record.stamp), max(start, region.end), 1)
        report(machine, Topic.OUTSIDE_ARRAY, region.start)


@inlined
def check_margins(machine: Machine, core: Core) -> bool:
    """False if the visit's address lies just outside an array."""
    visit = machine.sanitizer.visit
    region = _region_at(machine.sanitizer, visit.actor, visit.address)
    if region.zone not in MARGINS:
        return True
    if region.zone == Zone.INPUT_MARGIN:
        is_written = page_at(machine, core, visit.address).written[word_index(visit.address)] != 0
        if is_written or visit.record.stamp & WRITE_MARK != 0:
            return True
    report(machine, Topic.BESIDE_ARRAY, region.start)
    return False


@inlined
def _stack_top(machine: Machine, core: Core, warp: Warp, lane: int) -> int:
    return machine.sanitizer.stack_top - STACK_STRIDE * (first_hart(machine, core, warp) + lane)


@outlined
def follow_stack_pointer(machine: Machine, core: Core, warp: Warp, actor: Actor) -> None:
    actor.overflowed_lanes &= ~warp.mask
    for lane in set_bits(warp.mask):
        depth = _stack_top(machine, core, warp, lane) - read_lane(machine, warp, STACK_POINTER, lane)
        if depth == 0:
            actor.stacked_lanes |= 1 << lane
        elif STACK_STRIDE < depth < _LARGEST_FRAME:
            actor.overflowed_lanes |= actor.stacked_lanes & 1 << lane


@outlined
def check_stack(machine: Machine, core: Core, warp: Warp, lane: int) -> bool:
    """False if the visit uses the part of an overflowed stack that is another thread's."""
    limit = _stack_top(machine, core, warp, lane) - STACK_STRIDE
    if read_lane(machine, warp, STACK_POINTER, lane) <= machine.sanitizer.visit.address < limit:
        report(machine, Topic.STACK_OVERFLOW, 0)
        return False
    return True
