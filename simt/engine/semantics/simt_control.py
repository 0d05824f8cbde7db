"""The SIMT instructions: tmc, wspawn, split, join, pred, bar and tohost."""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import count_bits, highest_bit, lowest_bit, set_bits, signed_word
from simt.engine.native.vectors import equal, splat
from simt.engine.semantics.basics import (
    NO_LANE,
    next_pc,
    read_lane,
    read_scalar,
    read_vector,
    stop,
    write_vector,
)
from simt.engine.semantics.divergence import end_side
from simt.engine.semantics.verdict import give_verdict
from simt.engine.state.codes import Stop
from simt.engine.state.machine import Cluster, Core, Machine, Warp
from simt.engine.state.memory import VECTOR_LANES, MicroOp
from simt.target.isa.choices import BarrierCount, SpawnRule, SplitRule
from simt.target.isa.micro_op import Variant
from simt.target.isa.ops import Op

STATUS_REGISTER = 3  # gp


@inlined
def _true_lanes(machine: Machine, warp: Warp, micro_op: MicroOp) -> int:
    """The active lanes whose predicate holds. The hardware looks at bit 0 alone."""
    lanes = 0
    for first in range(0, machine.lanes, VECTOR_LANES):
        lanes |= equal(read_vector(machine, warp, micro_op.rs1, first) & 1, splat(1)) << first
    return warp.mask & (~lanes if micro_op.variant == Variant.NEGATED else lanes)


@inlined
def _set_mask(machine: Machine, core: Core, warp: Warp, mask: int) -> None:
    if warp.pc == machine.exit_pc:
        for lane in set_bits(warp.mask):
            if core.exit_status == 0:
                core.exit_status = signed_word(read_lane(machine, warp, STATUS_REGISTER, lane))
    warp.pc = next_pc(machine, warp)
    warp.mask = mask & machine.all_lanes
    if warp.mask == 0:
        end_side(machine, core, warp)
    if warp.mask == 0:
        core.active &= ~(1 << warp.index)


@inlined
def _spawn(machine: Machine, core: Core, warp: Warp, count: int, pc: int) -> None:
    count = min(count & (2 * machine.count_mask + 1), machine.warp_count)
    spared = core.active if machine.rules.spawn == SpawnRule.IDLE else 1 << warp.index
    targets = ((1 << count) - 1) & ~spared
    if targets & core.active != 0:
        stop(machine, core, warp, Stop.SPAWN_OF_ACTIVE_WARP, lowest_bit(targets & core.active), NO_LANE)
    elif targets != 0 and pc & (machine.instruction_bytes - 1) != 0:
        stop(machine, core, warp, Stop.MISALIGNED_JUMP, pc, NO_LANE)
    else:
        for index in set_bits(targets):
            core.warps[index].pc = pc
            core.warps[index].mask = machine.rules.starting_mask
        core.active |= targets
        core.woken |= targets
        machine.clusters[core.cluster].has_woken = True
        warp.pc = next_pc(machine, warp)


@inlined
def _split(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp) -> None:
    first_side = _true_lanes(machine, warp, micro_op)
    diverges = first_side != 0 and first_side != warp.mask
    pushes = diverges or machine.rules.split == SplitRule.ALWAYS
    if pushes and warp.split_count == machine.split_limit:
        stop(machine, core, warp, Stop.STACK_OVERFLOW, machine.split_limit, NO_LANE)
        return
    for first in range(0, machine.lanes, VECTOR_LANES):
        write_vector(machine, warp, micro_op.rd, first, splat(diverges))
    warp.pc = next_pc(machine, warp)
    if pushes:
        entry = warp.splits[warp.split_count]
        warp.split_count += 1
        entry.mask = warp.mask
        entry.other_mask = warp.mask & ~first_side if diverges else 0
        entry.other_pc = warp.pc
        warp.mask ^= entry.other_mask


@inlined
def _join(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp) -> None:
    if machine.rules.split == SplitRule.ALWAYS or read_scalar(machine, warp, micro_op.rs1) & 1 != 0:
        if warp.split_count == 0:
            stop(machine, core, warp, Stop.STACK_UNDERFLOW, 0, NO_LANE)
            return
        entry = warp.splits[warp.split_count - 1]
        if entry.other_mask != 0:
            warp.mask = entry.other_mask
            warp.pc = entry.other_pc
            entry.other_mask = 0
            return
        warp.mask = entry.mask
        warp.split_count -= 1
    warp.pc = next_pc(machine, warp)


@inlined
def _release(cluster: Cluster, core: Core, barrier: int) -> None:
    core.parked &= ~core.barriers[barrier]
    core.woken |= core.barriers[barrier]
    core.barriers[barrier] = 0
    cluster.has_woken = True


@inlined
def _count_in_each_core(machine: Machine, core: Core, warp: Warp, barrier: int, count: int) -> bool:
    """Whether the whole cluster can go on. A barrier that spans only the core is released here."""
    cluster = machine.clusters[core.cluster]
    warp.barrier_count = ((count - 1) & machine.count_mask) + 1
    if count_bits(core.barriers[barrier]) != warp.barrier_count:
        return False
    if not machine.barrier_spans_cluster:
        _release(cluster, core, barrier)
        return False
    cluster.reported[barrier] |= 1 << core.index_in_cluster
    return count_bits(cluster.reported[barrier]) == machine.cores_per_cluster


@inlined
def _count_in_cluster(machine: Machine, core: Core, warp: Warp, barrier: int, count: int) -> bool:
    """The same, where any warps of the cluster will do. The first to arrive says how many."""
    cluster = machine.clusters[core.cluster]
    arrived = 0
    for index in range(machine.cores_per_cluster):
        arrived += count_bits(cluster.cores[index].barriers[barrier])
    if arrived == 1:
        width = highest_bit(machine.warp_count * machine.cores_per_cluster - 1) + 1
        cluster.wanted[barrier] = ((count - 1) & ((1 << width) - 1)) + 1
    warp.barrier_count = cluster.wanted[barrier]
    return arrived == warp.barrier_count


@inlined
def _arrive(machine: Machine, core: Core, warp: Warp, barrier: int, count: int) -> None:
    if warp.divergence_count > 0:
        branch_pc = warp.divergences[warp.divergence_count - 1].branch_pc
        stop(machine, core, warp, Stop.DIVERGENT_BARRIER, branch_pc, NO_LANE)
        return
    cluster = machine.clusters[core.cluster]
    warp.pc = next_pc(machine, warp)
    warp.barrier = barrier
    core.barriers[barrier] |= 1 << warp.index
    core.parked |= 1 << warp.index
    if machine.rules.barrier_count == BarrierCount.CLUSTER:
        is_complete = _count_in_cluster(machine, core, warp, barrier, count)
    else:
        is_complete = _count_in_each_core(machine, core, warp, barrier, count)
    if is_complete:
        cluster.reported[barrier] = 0
        for index in range(machine.cores_per_cluster):
            _release(cluster, cluster.cores[index], barrier)


@outlined
def execute_simt_control(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp) -> None:
    op = micro_op.op
    first = read_scalar(machine, warp, micro_op.rs1)
    second = read_scalar(machine, warp, micro_op.rs2)
    if op == Op.TMC:
        _set_mask(machine, core, warp, first)
    elif op == Op.PRED:
        staying = _true_lanes(machine, warp, micro_op)
        _set_mask(machine, core, warp, staying if staying != 0 else second)
    elif op == Op.WSPAWN:
        _spawn(machine, core, warp, first, second)
    elif op == Op.SPLIT:
        _split(machine, core, warp, micro_op)
    elif op == Op.BAR:
        _arrive(machine, core, warp, first & machine.barrier_mask, second)
    elif op == Op.TOHOST:
        give_verdict(machine, core, warp, first)
        _set_mask(machine, core, warp, 0)
    elif micro_op.variant == Variant.IMPLIED:
        end_side(machine, core, warp)
    else:
        _join(machine, core, warp, micro_op)
