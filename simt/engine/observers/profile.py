"""The profiler, which runs in every timed run unless the user turns it off.

Each warp points at the site that its cycles are charged to: the instruction that it waits to issue, or the
branch or barrier that holds it. Sites are linked to their successors, so following a warp is one addition.
A step that changes stage or leaves a barrier is never linked, which keeps the rare work out of the way.
"""

from simt.engine.native.compiler import inlined, outlined, rare
from simt.engine.native.layout import Array
from simt.engine.native.scalars import choose, count_bits
from simt.engine.observers.trace import record_change
from simt.engine.semantics.basics import ask_host, warp_number
from simt.engine.state.codes import Cause, HostCall
from simt.engine.state.lanes import LaneAccess
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.memory import MicroOp
from simt.engine.state.profile import (
    IDLE_SITE,
    IMPLIED_JOIN,
    KEPT_STAYS,
    MAX_SITES,
    NO_SCOPE,
    OVERFLOW_SITE,
    SITE_SLOTS,
    Change,
    Profiler,
    Site,
)
from simt.target.isa.micro_op import Variant
from simt.target.isa.ops import HOLDING_KINDS, Kind


@inlined
def _is_marked(profiler: Profiler, pc: int) -> bool:
    low, high = 0, profiler.mark_count
    while low < high:
        middle = (low + high) >> 1
        if profiler.marks[middle] < pc:
            low = middle + 1
        else:
            high = middle
    return low < profiler.mark_count and profiler.marks[low] == pc


@outlined
def find_site(machine: Machine, scope: int, pc: int) -> Array[Site]:
    profiler = machine.profiler
    slot = ((pc >> 2) * 3 + scope * 1531) & (SITE_SLOTS - 1)
    while profiler.slots[slot] != 0:
        known = profiler.sites + profiler.slots[slot]
        if known[0].pc == pc and known[0].outer_scope == scope:
            return known
        slot = (slot + 1) & (SITE_SLOTS - 1)
    if profiler.site_count == MAX_SITES:
        return profiler.sites + OVERFLOW_SITE
    site = profiler.sites[profiler.site_count]
    site.number = profiler.slots[slot] = profiler.site_count
    profiler.site_count += 1
    site.pc = pc
    site.outer_scope = scope
    site.scope = ask_host(machine, HostCall.SCOPE, scope, pc) if _is_marked(profiler, pc) else scope
    return profiler.sites + site.number


@inlined
def _count_warp(profiler: Profiler, number: int, change: int, now: int) -> None:
    while number != NO_SCOPE:
        scope = profiler.scopes[number]
        scope.span += (now - scope.since) * (scope.warps != 0)
        scope.since = now
        scope.warps += change
        number = scope.parent


@rare
def _move(machine: Machine, core: Core, warp: Warp, site: Array[Site]) -> None:
    old, new = warp.books.site[0].scope, site[0].scope
    warp.books.site = site
    if old != new:
        _count_warp(machine.profiler, old, -1, machine.cycle)
        _count_warp(machine.profiler, new, 1, machine.cycle)
        route = machine.profiler.routes[warp_number(machine, core, warp)]
        stay = route.stays[route.count % KEPT_STAYS]
        stay.scope = new
        stay.since = machine.cycle
        route.count += 1
        record_change(machine, core, warp, Change.SCOPE, new)


@rare
def _follow(machine: Machine, core: Core, warp: Warp) -> None:
    """Move the warp to the site of its PC, and link the step if it is an ordinary one."""
    old = warp.books.site[0]
    new = find_site(machine, max(old.scope, 0), warp.pc)
    if old.is_barrier:
        record_change(machine, core, warp, Change.RELEASE, warp.barrier)
    elif old.scope == new[0].scope and old.number != OVERFLOW_SITE:
        if warp.pc == old.pc + machine.instruction_bytes:
            old.next = new[0].number - old.number
        else:
            old.target = new[0].number - old.number
            old.target_pc = warp.pc
    _move(machine, core, warp, new)


@outlined
def _note_hold(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp) -> None:
    site = warp.books.site[0]
    if micro_op.kind == Kind.BARRIER:
        site.is_barrier = site.number != OVERFLOW_SITE
        record_change(machine, core, warp, Change.ARRIVAL, site.pc)
    elif micro_op.variant == Variant.IMPLIED:  # the labels where the sides meet must wait for the last side
        _move(machine, core, warp, find_site(machine, site.outer_scope, warp.pc | IMPLIED_JOIN))


@inlined
def note_issue(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp, mask: int, is_last: bool) -> None:
    """The warp has issued a micro-op with these lanes, which may be the last of its instruction."""
    if not machine.is_profiled:
        return
    books = warp.books
    site = books.site[0]
    if not is_last:
        site.cycles[Cause.ISSUE] += 1
        return
    if micro_op.kind not in HOLDING_KINDS:
        if site.next != 0:
            books.site = books.site + site.next
        else:
            _follow(machine, core, warp)
    elif micro_op.kind == Kind.JOIN or micro_op.kind == Kind.BARRIER:
        _note_hold(machine, core, warp, micro_op)
        site = books.site[0]
    site.executions += 1
    site.lanes += count_bits(mask)


@inlined
def note_wait(warp: Warp, cause: int, cycles: int) -> None:
    warp.books.site[0].cycles[cause] += cycles


@inlined
def note_resumed(machine: Machine, core: Core, warp: Warp) -> None:
    """A warp that was held, or not running, goes on at its PC."""
    if not machine.is_profiled:
        return
    site = warp.books.site[0]
    jump = choose(warp.pc == site.target_pc, site.target, 0)
    link = choose(warp.pc == site.pc + machine.instruction_bytes, site.next, jump)
    if link != 0:
        warp.books.site = warp.books.site + link
    else:
        _follow(machine, core, warp)


@rare
def note_labels(machine: Machine, core: Core, warp: Warp, pc: int) -> None:
    """A warp that is not being timed has come to `pc`, and passed no label since it was last noted."""
    if machine.is_profiled:
        _move(machine, core, warp, find_site(machine, max(warp.books.site[0].scope, 0), pc))


@inlined
def note_ended(machine: Machine, core: Core, warp: Warp) -> None:
    _move(machine, core, warp, machine.profiler.sites + IDLE_SITE)


@inlined
def note_cache_read(access: LaneAccess, has_missed: bool) -> None:
    access.site[0].cache_reads += 1
    access.site[0].cache_misses += has_missed
