"""Gives the time that warps have waited at a barrier to the stages in which the last to come spent it."""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import set_bits
from simt.engine.observers.profile import find_site
from simt.engine.semantics.basics import warp_number
from simt.engine.state.codes import Cause
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.profile import AWAITED, KEPT_STAYS, NO_SCOPE, Route


@inlined
def _pass_on(machine: Machine, warp: Warp, route: Route, now: int) -> None:
    """If the wait is longer than the route remembers, its last stays stand for the whole."""
    site, since = warp.books.site[0], warp.books.cause_since
    oldest = max(route.count - KEPT_STAYS, 0)
    known_since = max(since, route.stays[oldest % KEPT_STAYS].since)
    until = now
    for number in range(route.count - 1, oldest - 1, -1):
        stay = route.stays[number % KEPT_STAYS]
        start = max(stay.since, known_since)
        if start < until and stay.scope != site.scope and stay.scope != NO_SCOPE:
            cycles = int((until - start) / (now - known_since) * (now - since))
            site.cycles[Cause.BARRIER] -= cycles  # it gets the whole wait when the warp goes on
            find_site(machine, stay.scope, site.pc | AWAITED)[0].cycles[Cause.BARRIER] += cycles
        until = min(until, start)


@outlined
def note_release(machine: Machine, core: Core, last: Warp, now: int) -> None:
    route = machine.profiler.routes[warp_number(machine, core, last)]
    cores = machine.clusters[core.cluster].cores
    for number in range(machine.cores_per_cluster):
        for index in set_bits(cores[number].woken):
            warp = cores[number].warps[index]
            if warp.books.cause == Cause.BARRIER:
                _pass_on(machine, warp, route, now)
