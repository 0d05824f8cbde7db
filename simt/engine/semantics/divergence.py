"""Reconvergence for code from stock compilers, which has no split or join.

When lanes disagree at a branch, the engine does what a split before it would have done: it turns off one
side and runs the branch again. Where the sides meet, fetch supplies a join that is not in the program.
"""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.semantics.basics import NO_LANE, ask_host, stop, warp_number
from simt.engine.semantics.memory import word_index
from simt.engine.state.codes import HostCall, Meet, Stop
from simt.engine.state.machine import NOT_DIVERGED, Core, Machine, Warp
from simt.engine.state.memory import MAX_LANES, PAGE_BITS


@inlined
def has_reached_meet(warp: Warp, pc: int) -> bool:
    return warp.call_depth <= warp.meet_depth and (pc == warp.meet_pc or warp.call_depth < warp.meet_depth)


@outlined
def diverge(machine: Machine, core: Core, warp: Warp, first_side: int) -> bool:
    """Part the lanes at the current branch. False in strict mode, where the warp goes one way."""
    meet = machine.pages[warp.pc >> PAGE_BITS].code.meets[word_index(warp.pc)]
    if meet == Meet.UNKNOWN:
        meet = ask_host(machine, HostCall.DIVERGENCE, warp.pc, warp_number(machine, core, warp))
    if meet == Meet.IGNORED:
        return False
    if meet == Meet.UNRESOLVED:
        stop(machine, core, warp, Stop.UNRESOLVED_DIVERGENCE, 0, NO_LANE)
    elif warp.divergence_count == MAX_LANES:  # only if a side keeps turning lanes back on
        stop(machine, core, warp, Stop.STACK_OVERFLOW, 0, NO_LANE)
    else:
        entry = warp.divergences[warp.divergence_count]
        warp.divergence_count += 1
        entry.branch_pc = warp.pc
        entry.depth = warp.meet_depth = warp.call_depth
        entry.meet_pc = warp.meet_pc = meet
        entry.other_mask = warp.mask & ~first_side
        entry.arrived_mask = 0
        warp.mask = first_side
    return True


@outlined
def end_side(machine: Machine, core: Core, warp: Warp) -> None:
    """The running side has reached the meeting point, or has turned all its lanes off: run what is next."""
    while warp.divergence_count > 0:
        entry = warp.divergences[warp.divergence_count - 1]
        if warp.mask != 0:
            if entry.arrived_mask != 0 and entry.arrived_pc != warp.pc:
                stop(machine, core, warp, Stop.UNRESOLVED_DIVERGENCE, 0, NO_LANE)
            entry.arrived_mask |= warp.mask
            entry.arrived_pc = warp.pc
            entry.arrived_depth = warp.call_depth
        if entry.other_mask != 0:
            warp.mask = entry.other_mask
            warp.pc = entry.branch_pc
            warp.call_depth = entry.depth
            entry.other_mask = 0
            return
        warp.divergence_count -= 1
        warp.meet_depth = NOT_DIVERGED
        if warp.divergence_count > 0:
            outer = warp.divergences[warp.divergence_count - 1]
            warp.meet_depth = outer.depth
            warp.meet_pc = outer.meet_pc
        warp.mask = entry.arrived_mask
        if warp.mask != 0:
            warp.pc = entry.arrived_pc
            warp.call_depth = entry.arrived_depth
            return
