"""Counts each warp's passes of the points that probes and stops name, and tells the host of some."""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.semantics.basics import ask_host, warp_number
from simt.engine.state.codes import HostCall
from simt.engine.state.debugging import Edge, Trail, WatchMark
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.memory import MicroOp
from simt.target.isa.micro_op import Variant


@inlined
def _is_repeat(warp: Warp, trail: Trail) -> bool:
    """A branch at which lanes disagreed runs again for each side, and that is not another pass."""
    if warp.divergence_count == 0 or warp.divergences[warp.divergence_count - 1].branch_pc != warp.pc:
        return False
    return trail.pc == warp.pc or trail.was_implied_join


@outlined
def _cross(machine: Machine, mark: WatchMark, number: int) -> None:
    point = machine.watch.points[mark.point]
    visits = point.visits[number]
    if mark.edge != Edge.LABEL:
        if visits.is_open == (mark.edge == Edge.OPENS):
            return
        visits.is_open = not visits.is_open
    if mark.edge == point.edge:
        visits.passes += 1
        if point.first < visits.passes <= point.end:
            ask_host(machine, HostCall.PASS, mark.point, number)


@inlined
def watch_points(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp) -> None:
    watch = machine.watch
    number = warp_number(machine, core, warp)
    trail = watch.trails[number]
    # Where the sides of a divergent branch meet, the warp passes once, when they all have arrived.
    is_implied_join = micro_op.variant == Variant.IMPLIED
    if watch.sieve >> (warp.pc >> 2 & 63) & 1 != 0 and not is_implied_join and not _is_repeat(warp, trail):
        for index in range(watch.mark_count):
            if watch.marks[index].address == warp.pc:
                _cross(machine, watch.marks[index], number)
    trail.pc = warp.pc
    trail.was_implied_join = is_implied_join
