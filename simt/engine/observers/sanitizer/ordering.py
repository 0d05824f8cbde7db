"""Happens-before: which earlier accesses an actor can rely on, and the events that teach it of more."""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.layout import Array
from simt.engine.native.scalars import set_bits
from simt.engine.observers.sanitizer.handover import end_fences, end_flush
from simt.engine.observers.sanitizer.visits import actor_index, clock_entry, lane_of, next_serial, serial_of
from simt.engine.state.gemmini_codes import Controller
from simt.engine.state.machine import Core, Machine
from simt.engine.state.sanitizer import (
    FLAG_MARK,
    HISTORY,
    NO_CORE,
    WRITE_MARK,
    Actor,
    Clock,
    Sanitizer,
)


@inlined
def warp_actor(machine: Machine, core: Core, warp_index: int) -> Actor:
    return machine.sanitizer.cores[core.index].actors[warp_index]


@inlined
def was_late(sanitizer: Sanitizer, actor: Actor, serial: int, known: int) -> bool:
    """Whether a load was still in flight at the last moment of its warp that is known."""
    if known <= actor.late_at:
        for register in range(sanitizer.register_count):
            if actor.late[register].serial == serial:
                return known <= actor.late[register].barrier_serial
    return False


@outlined
def _is_ordered_without_fence(sanitizer: Sanitizer, stamp: int) -> bool:
    visit = sanitizer.visit
    other = sanitizer.actors[actor_index(stamp)]
    serial = serial_of(stamp)
    shares_lsu = other.core == visit.actor.core and other.core != NO_CORE
    if sanitizer.is_out_of_order:
        if (
            stamp & FLAG_MARK != 0
            and serial <= visit.clocks[clock_entry(sanitizer, Clock.ISSUED, other.index)]
        ):
            return True
        is_answered = serial <= visit.clocks[clock_entry(sanitizer, Clock.DRAINED, other.index)]
        return visit.completion != 0 and is_answered and (shares_lsu or stamp & WRITE_MARK == 0)
    if shares_lsu and serial <= visit.clocks[clock_entry(sanitizer, Clock.QUEUED, other.index)]:
        return True
    known = visit.clocks[clock_entry(sanitizer, Clock.ISSUED, other.index)]
    if stamp & WRITE_MARK != 0:
        return stamp & FLAG_MARK != 0 and serial <= known
    return serial <= known and not was_late(sanitizer, other, serial, known)


@inlined
def _is_ordered_in_gemmini(sanitizer: Sanitizer, stamp: int) -> bool:
    """A controller keeps its own order. Between two, only rows are guarded, and not for two open loops."""
    visit = sanitizer.visit
    if serial_of(stamp) == serial_of(visit.record.stamp) or lane_of(stamp ^ visit.record.stamp) == 0:
        return True
    is_product = lane_of(stamp) == Controller.LOAD and lane_of(visit.record.stamp) == Controller.EXECUTE
    if is_product and sanitizer.awaits_loads:
        return True
    return visit.is_guarded and serial_of(stamp) != visit.open_loop


@inlined
def is_completed(sanitizer: Sanitizer, stamp: int) -> bool:
    return serial_of(stamp) <= sanitizer.visit.clocks[sanitizer.visit.completion + actor_index(stamp)]


@inlined
def is_ordered(sanitizer: Sanitizer, stamp: int) -> bool:
    """Whether an earlier access comes before the visit in every possible run."""
    if is_completed(sanitizer, stamp):
        return True
    if actor_index(stamp) == sanitizer.visit.actor.index:
        return not sanitizer.visit.actor.is_gemmini or _is_ordered_in_gemmini(sanitizer, stamp)
    return _is_ordered_without_fence(sanitizer, stamp)


@inlined
def _first_entry(sanitizer: Sanitizer, owner: Actor, clock: int) -> int:
    return clock_entry(sanitizer, clock, owner.index - owner.index % sanitizer.reach)


@outlined
def copy_clocks(sanitizer: Sanitizer, owner: Actor, target: Array[int], source: Array[int]) -> None:
    for clock in range(sanitizer.clock_count):
        first = _first_entry(sanitizer, owner, clock)
        for entry in range(first, first + sanitizer.reach):
            target[entry] = source[entry]


@outlined
def join_clocks(sanitizer: Sanitizer, learner: Actor, source: Array[int]) -> None:
    target = learner.clocks
    for clock in range(sanitizer.clock_count):
        first = _first_entry(sanitizer, learner, clock)
        for entry in range(first, first + sanitizer.reach):
            target[entry] = max(target[entry], source[entry])


@inlined
def _past_clocks(sanitizer: Sanitizer, actor: Actor, number: int) -> Array[int]:
    return actor.history + number % HISTORY * sanitizer.clock_count * sanitizer.actor_count


@outlined
def prepare_to_learn(sanitizer: Sanitizer, actor: Actor) -> None:
    """Any store may turn out to be a flag, so keep the clocks under which the latest ones were made."""
    actor.lessons += 1
    if actor.stored_at != 0:
        copy_clocks(sanitizer, actor, _past_clocks(sanitizer, actor, actor.history_count), actor.clocks)
        actor.history_until[actor.history_count % HISTORY] = actor.stored_at
        actor.history_count += 1
        actor.stored_at = 0


@inlined
def _clocks_at(sanitizer: Sanitizer, actor: Actor, serial: int) -> Array[int]:
    """The clocks at one of an actor's stores; later ones, which raise no false alarm, if those are gone."""
    for number in range(max(0, actor.history_count - HISTORY), actor.history_count):
        if serial <= actor.history_until[number % HISTORY]:
            return _past_clocks(sanitizer, actor, number)
    return actor.clocks


@inlined
def _publish(sanitizer: Sanitizer, actor: Actor) -> None:
    """Enter a warp's accesses so far in its own clocks, for others to learn."""
    actor.published_at = next_serial(sanitizer)
    actor.clocks[clock_entry(sanitizer, Clock.QUEUED, actor.index)] = actor.published_at
    actor.clocks[clock_entry(sanitizer, Clock.ISSUED, actor.index)] = actor.published_at


@outlined
def see_flag(machine: Machine, reader: Actor, stamp: int) -> None:
    sanitizer = machine.sanitizer
    writer = sanitizer.actors[actor_index(stamp)]
    if writer.index // sanitizer.reach != reader.index // sanitizer.reach:
        sanitizer.reach = sanitizer.actor_count
    prepare_to_learn(sanitizer, reader)
    if writer.core != NO_CORE:
        clocks = _clocks_at(sanitizer, writer, serial_of(stamp))
        join_clocks(sanitizer, reader, clocks)
        end_fences(machine, writer.core, clocks, reader.clocks)
        entry = clock_entry(sanitizer, Clock.ISSUED, writer.index)
        reader.clocks[entry] = max(reader.clocks[entry], serial_of(stamp))


@outlined
def fence(machine: Machine, core: Core, actor: Actor, covers_global: bool) -> None:
    """A fence drains the LSU, so it also completes what other warps are known to have put there."""
    sanitizer = machine.sanitizer
    prepare_to_learn(sanitizer, actor)
    _publish(sanitizer, actor)
    first = warp_actor(machine, core, 0).index
    for index in range(first, first + machine.warp_count):
        queued = actor.clocks[clock_entry(sanitizer, Clock.QUEUED, index)]
        actor.clocks[index] = max(actor.clocks[index], queued)
        if covers_global:
            actor.clocks[sanitizer.global_completion + index] = actor.clocks[index]


@outlined
def spawn(machine: Machine, core: Core, parent: Actor, children: int) -> None:
    sanitizer = machine.sanitizer
    prepare_to_learn(sanitizer, parent)
    _publish(sanitizer, parent)
    for index in set_bits(children):
        child = warp_actor(machine, core, index)
        prepare_to_learn(sanitizer, child)
        join_clocks(sanitizer, child, parent.clocks)


@outlined
def end_warp(sanitizer: Sanitizer, actor: Actor) -> None:
    prepare_to_learn(sanitizer, actor)
    _publish(sanitizer, actor)


@outlined
def see_ended_warps(machine: Machine, core: Core, actor: Actor) -> None:
    sanitizer = machine.sanitizer
    for index in set_bits(~core.active & ((1 << machine.warp_count) - 1)):
        ended = warp_actor(machine, core, index)
        if actor.clocks[clock_entry(sanitizer, Clock.QUEUED, ended.index)] < ended.published_at:
            prepare_to_learn(sanitizer, actor)
            join_clocks(sanitizer, actor, ended.clocks)


@outlined
def arrive(machine: Machine, core: Core, warp_index: int) -> None:
    sanitizer = machine.sanitizer
    actor = warp_actor(machine, core, warp_index)
    prepare_to_learn(sanitizer, actor)
    _publish(sanitizer, actor)
    if actor.flushing != 0:
        end_flush(machine, actor, False)
    actor.arrived_at = actor.published_at
    done = actor.clocks[max(sanitizer.global_completion, sanitizer.settled) + actor.index]
    for register in range(1, sanitizer.register_count):
        if actor.loading[register] > done:
            actor.late[register].serial = actor.loading[register]
            actor.late[register].barrier_serial = actor.late_at = actor.published_at
    sanitizer.cores[core.index].waiting |= 1 << warp_index


@outlined
def release(machine: Machine, core: Core, last: Actor) -> None:
    """The warps that a barrier has just let go now know what any of them knew."""
    sanitizer = machine.sanitizer
    cores = machine.clusters[core.cluster].cores
    for number in range(machine.cores_per_cluster):
        for index in set_bits(sanitizer.cores[cores[number].index].waiting & ~cores[number].parked):
            join_clocks(sanitizer, last, warp_actor(machine, cores[number], index).clocks)
    for number in range(machine.cores_per_cluster):
        watch = sanitizer.cores[cores[number].index]
        for index in set_bits(watch.waiting & ~cores[number].parked):
            actor = warp_actor(machine, cores[number], index)
            copy_clocks(sanitizer, last, actor.clocks, last.clocks)
            if not actor.has_open_fence:  # another warp's may be
                actor.has_open_fence = True
                actor.fenced_at = sanitizer.serial
        watch.set_conflicts = 0
        watch.requests_at_barrier = watch.write_requests
        watch.waiting &= cores[number].parked
