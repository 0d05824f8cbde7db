"""The sanitizer's actors. Each cluster has its warps, then each warp's wgmmas, then its Gemmini units."""

from simt.engine.host.observer import Parts
from simt.engine.native.layout import from_element
from simt.engine.state.gemmini_codes import Controller
from simt.engine.state.sanitizer import (
    ACTOR_MASK,
    ACTOR_SHIFT,
    CLOCK_COUNT,
    HISTORY,
    LANE_SHIFT,
    NO_CORE,
    SENDER_BITS,
    SERIAL_SHIFT,
    SHARED_ROWS,
    VIEWS,
    Actor,
    Awaited,
    Clock,
    GemminiWatch,
    Record,
)

_PARTS = {Controller.LOAD: "load", Controller.EXECUTE: "compute", Controller.STORE: "store"}


def gemmini_part(unit: int, controller: int) -> str:
    return f"Gemmini {unit} ({_PARTS[Controller(controller)]})"


class Actors:
    def __init__(self, parts: Parts) -> None:
        self._arena = arena = parts.arena
        self._machine = machine = parts.machine
        self._warps = machine.cores_per_cluster * machine.warp_count
        self._first_gemmini = self._warps * (2 if parts.config["tensor.style"] == "wgmma" else 1)
        self._per_cluster = self._first_gemmini + machine.gemmini_count
        state = machine.sanitizer
        state.reach = self._per_cluster
        state.actor_count = self._per_cluster * machine.cluster_count
        has = machine.defects.has
        state.follows_handovers = has.fence_then_bar or has.store_in_flight
        usual = Clock.LANDED if machine.rules.has_shared_space else Clock.GLOBAL
        state.clock_count = CLOCK_COUNT if state.follows_handovers else usual
        state.settled = Clock.DRAINED * state.actor_count if has.fence_then_bar else 0
        state.global_completion = Clock.GLOBAL * state.actor_count if machine.rules.has_shared_space else 0
        state.register_count = parts.decoder.isa.register_count
        state.actors = arena.array(Actor, state.actor_count)
        self._clock_entries = state.clock_count * state.actor_count
        for index in range(state.actor_count):
            self._build_actor(index)
        for cluster in range(machine.cluster_count):
            self._connect_cluster(cluster)

    def _build_actor(self, index: int) -> None:
        machine, state = self._machine, self._machine.sanitizer
        cluster, place = divmod(index, self._per_cluster)
        actor = state.actors[index]
        actor.index = index
        actor.core = NO_CORE
        actor.row = place % SHARED_ROWS
        actor.region = state.regions[0]
        actor.is_gemmini = place >= self._first_gemmini
        if place < self._warps:
            actor.core = cluster * machine.cores_per_cluster + place // machine.warp_count
            actor.clocks = self._arena.array(int, self._clock_entries)
            actor.awaited = self._arena.array(Awaited, state.register_count)
            actor.history = self._arena.array(int, HISTORY * self._clock_entries)
        elif not actor.is_gemmini:  # a wgmma knows what its warp does
            actor.clocks = state.actors[index - self._warps].clocks

    def _connect_cluster(self, cluster: int) -> None:
        machine, state = self._machine, self._machine.sanitizer
        first = cluster * self._per_cluster
        gemminis = self._arena.array(GemminiWatch, max(machine.gemmini_count, 1))
        for index in range(machine.gemmini_count):
            rows = machine.clusters[cluster].gemminis.units[index].accumulator_rows
            gemminis[index].actor = state.actors[first + self._first_gemmini + index]
            gemminis[index].views = self._arena.array(int, VIEWS * self._clock_entries)
            gemminis[index].last_sender = -1
            gemminis[index].accumulator = self._arena.array(Record, 2 * rows)
        for index in range(machine.cores_per_cluster):
            watch = state.cores[cluster * machine.cores_per_cluster + index]
            watch.actors = from_element(state.actors, first + index * machine.warp_count)
            watch.gemminis = gemminis

    def identify(self, stamp: int) -> tuple[str | None, int, int, int | None]:
        """The unit, core, warp and lane of an access."""
        cluster, place = divmod(stamp >> ACTOR_SHIFT & ACTOR_MASK, self._per_cluster)
        lane = stamp >> LANE_SHIFT & 31
        unit = None
        if place >= self._first_gemmini:
            unit = gemmini_part(place - self._first_gemmini, lane)
            place = (stamp >> SERIAL_SHIFT) % (1 << SENDER_BITS)
        elif place >= self._warps:
            unit, place = "wgmma", place - self._warps
        core, warp = divmod(cluster * self._warps + place, self._machine.warp_count)
        return unit, core, warp, None if unit else lane
