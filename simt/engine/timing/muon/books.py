"""What a warp's cycles went on, when its instructions issue out of order.

The cycles since a warp's last issue go to the instruction that issues next, and to whatever held that one
up in each of them. So they are entered only then, and until then `books.cause` stands in for them.
"""

from simt.engine.native.compiler import inlined, outlined, rare
from simt.engine.native.layout import Array
from simt.engine.observers.trace import record
from simt.engine.semantics.basics import warp_number
from simt.engine.state.codes import NEVER, Cause
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.muon.lsu import QueueKind
from simt.engine.state.muon.pipeline import InFlight, IssueStation, Waits
from simt.engine.state.profile import CAUSE_BITS, Change, Site
from simt.engine.timing.books import log_event
from simt.engine.timing.muon.access_queues import queue_of
from simt.target.isa.ops import Kind

_DECODE_TO_ISSUE = 5
_ADMISSION_TO_ISSUE = 3
_READ_TO_ISSUE = 2
_SLOW_UNITS = frozenset({Cause.MULTIPLIER_BUSY, Cause.FPU_BUSY})
_GLOBAL_LOADS = frozenset({Cause.GLOBAL_LOAD, Cause.REFUSED_REQUEST})
_QUEUEING = frozenset({Cause.OTHER_WARPS, Cause.STATION_FULL})
_SHORTEST_TRACED = 8  # an idle core takes 7 cycles from fetch to issue


@inlined
def log_time(machine: Machine, core: Core, instruction: InFlight, stage: int, cycle: int) -> None:
    if machine.log.capacity != 0:
        log_event(machine, core, core.warps[instruction.warp], stage, instruction.serial, cycle)


@rare
def _correct_samples(machine: Machine, core: Core, warp: Warp, cause: int, until: int) -> None:
    """Those that were taken during the wait gave it to `books.cause`."""
    profiler, books = machine.profiler, warp.books
    track = warp_number(machine, core, warp) + 1
    track *= track < profiler.tracks
    for index in range(books.cause_since // profiler.sample_cycles, profiler.sample_count):
        cycles = min(until, (index + 1) * profiler.sample_cycles) - books.cause_since
        sample = profiler.samples[index * profiler.tracks + track]
        sample.cycles[books.cause] -= cycles
        sample.cycles[cause] += cycles


@rare
def _trace_wait(machine: Machine, core: Core, warp: Warp, site: Array[Site], cause: int, until: int) -> None:
    """There can be as many waits as instructions, so the same filter and limit bound them."""
    tracer, since = machine.tracer, warp.books.cause_since
    is_wanted = tracer.warps[core.index] >> warp.index & 1 != 0 and tracer.instructions_left != 0
    is_in_time = until > tracer.first_cycle and since < tracer.end_cycle
    if is_wanted and is_in_time and until - since >= _SHORTEST_TRACED:
        record(machine, Change.WAIT, core.index, warp.index, since, until, site[0].pc << CAUSE_BITS | cause)


@inlined
def _spend(machine: Machine, core: Core, warp: Warp, site: Array[Site], cause: int, until: int) -> None:
    books, profiler = warp.books, machine.profiler
    cycles = until - books.cause_since
    if cycles <= 0:
        return
    if machine.is_profiled:
        site[0].cycles[cause] += cycles
        if books.cause_since < profiler.sample_count * profiler.sample_cycles:
            _correct_samples(machine, core, warp, cause, until)
        if machine.tracer.capacity != 0:
            _trace_wait(machine, core, warp, site, cause, until)
    books.cycles[cause] += cycles
    books.cause_since = until


@inlined
def _hold_cause(kind: int) -> int:
    if kind == Kind.BRANCH:
        return Cause.BRANCH
    return (
        Cause.BARRIER if kind == Kind.BARRIER else Cause.FENCE if kind == Kind.FENCE else Cause.WARP_CONTROL
    )


@inlined
def _count_issue(machine: Machine, warp: Warp, instruction: InFlight) -> None:
    if machine.is_profiled:
        instruction.site[0].cycles[Cause.ISSUE] += 1
    warp.books.cycles[Cause.ISSUE] += 1
    warp.books.cause_since += 1
    warp.muon.issued += 1


@inlined
def _spend_on_fetch(
    machine: Machine, core: Core, warp: Warp, instruction: InFlight, later_cycles: int, now: int
) -> None:
    waits, site = instruction.waits, instruction.site
    if waits.decoded_at + later_cycles <= warp.books.cause_since:
        return
    _spend(machine, core, warp, site, Cause.INSTRUCTION_MISS, min(waits.miss_ended_at + later_cycles, now))
    _spend(machine, core, warp, site, waits.fetch_cause, min(waits.decoded_at + later_cycles, now))


@inlined
def book_join(machine: Machine, core: Core, warp: Warp, join: InFlight, now: int) -> None:
    """It ends at decode, and counts as the warp's issue in the first cycle that has none.

    While earlier instructions have yet to issue, the warp's wait is theirs.
    """
    join.site = warp.books.site  # an implied join has its own only once it is decoded
    if warp.muon.issued == join.serial:
        _spend_on_fetch(machine, core, warp, join, 0, now)
    _spend(machine, core, warp, join.site, Cause.ISSUE, warp.books.cause_since + 1)
    warp.muon.issued += 1


@inlined
def hand_on_waits(admitted: Waits, behind: Waits) -> None:
    """A warp's instructions are admitted in order, so what has held one up has held up the next."""
    has_cause = admitted.admission_cause != Cause.OTHER_WARPS
    behind.hazard_ended_at = 1 + (admitted.admitted_at if has_cause else admitted.hazard_ended_at)
    behind.hazard_cause = admitted.admission_cause if has_cause else admitted.hazard_cause


@inlined
def book_hold(station: IssueStation, cause: int, now: int) -> None:
    """An instruction stays in the issue register, since its unit is busy."""
    hold = station.hold
    if hold.until <= now:
        hold.since = now
    hold.until = NEVER
    hold.cause = cause


@inlined
def _spend_behind_others(
    machine: Machine, core: Core, warp: Warp, site: Array[Site], cause: int, until: int
) -> None:
    """As far as a busy unit has stopped the core meanwhile, the instruction that it held is to blame."""
    if until <= warp.books.cause_since:
        return
    hold, own = core.muon.station.hold, warp.muon
    held = min(hold.long_cycles - own.held_cycles, until - warp.books.cause_since)
    if held > 0:
        own.held_cycles += held
        _spend(machine, core, warp, hold.long_site, hold.long_cause, warp.books.cause_since + held)
    _spend(machine, core, warp, site, cause, until)


@inlined
def _spend_on_result(
    machine: Machine, core: Core, warp: Warp, site: Array[Site], cause: int, until: int
) -> None:
    if until <= warp.books.cause_since:
        return
    if cause in _GLOBAL_LOADS:
        sent_at = queue_of(core.muon.lsu, warp.index, QueueKind.GLOBAL_LOADS).behind_store_until
        _spend(machine, core, warp, site, Cause.STORE_REPLY, min(sent_at, until))
    _spend(machine, core, warp, site, cause, until)


@outlined
def _spend_shut_out(machine: Machine, core: Core, warp: Warp, waiting: InFlight, until: int) -> None:
    """The station is full. With a free row, the head of the warp's buffer might have overtaken `waiting`."""
    board, head = warp.muon.scoreboard, core.muon.instructions[warp.muon.head]
    micro_op = head.micro_op
    if board.readers[micro_op.rd] != 0:
        return
    able_at = max(
        head.waits.decoded_at + _DECODE_TO_ISSUE, core.muon.station.full_since + _ADMISSION_TO_ISSUE
    )
    for register in (micro_op.rd, micro_op.rs1, micro_op.rs2, micro_op.rs3):
        if board.is_written[register]:
            return
        able_at = max(able_at, (board.written_at[register] + _ADMISSION_TO_ISSUE) * (register != 0))
    _spend_on_result(machine, core, warp, waiting.site, waiting.waits.operand_cause, min(able_at, until))
    _spend(machine, core, warp, waiting.site, Cause.STATION_FULL, until)


@outlined
def _book_wait(machine: Machine, core: Core, warp: Warp, instruction: InFlight, now: int) -> None:
    """Each wait counts until the first cycle in which the instruction could have issued after it."""
    waits, site, station = instruction.waits, instruction.site, core.muon.station
    _spend_on_fetch(machine, core, warp, instruction, _DECODE_TO_ISSUE, now)
    until = min(waits.hazard_ended_at + _ADMISSION_TO_ISSUE, now)
    if until > warp.books.cause_since:
        if waits.hazard_cause in _QUEUEING:
            _spend_behind_others(machine, core, warp, site, waits.hazard_cause, until)
        else:
            _spend_on_result(machine, core, warp, site, waits.hazard_cause, until)
    until = min(waits.admitted_at + _ADMISSION_TO_ISSUE, now)
    _spend_behind_others(machine, core, warp, site, waits.admission_cause, until)
    until = min(waits.ready_at + _READ_TO_ISSUE, now)
    if until > warp.books.cause_since:
        if station.full_at == now - 1 and (station.heads & ~station.unplaced) >> warp.index & 1 != 0:
            _spend_shut_out(machine, core, warp, instruction, until)
        _spend_on_result(machine, core, warp, site, waits.operand_cause, until)
    was_held = station.hold.until == now
    _spend_behind_others(
        machine, core, warp, site, Cause.OTHER_WARPS, station.hold.since if was_held else now
    )
    _spend(machine, core, warp, site, station.hold.cause, now)


@inlined
def book_issue(machine: Machine, core: Core, instruction: InFlight, now: int) -> None:
    warp, hold = core.warps[instruction.warp], core.muon.station.hold
    hold.until = min(hold.until, now)
    if warp.books.cause_since < now:
        _book_wait(machine, core, warp, instruction, now)
    if hold.until == now and hold.cause in _SLOW_UNITS:
        hold.long_cycles += now - hold.since
        hold.long_cause, hold.long_site = hold.cause, instruction.site
    warp.muon.held_cycles = hold.long_cycles
    _count_issue(machine, warp, instruction)
    if instruction.holds_warp:
        warp.books.cause = _hold_cause(instruction.micro_op.kind)


@inlined
def book_release(machine: Machine, core: Core, warp: Warp, now: int) -> None:
    """At once, since the profile has just shared this wait out, and an older instruction may yet issue."""
    _spend(machine, core, warp, core.muon.instructions[warp.muon.held_by].site, Cause.BARRIER, now)


@inlined
def book_resumption(
    machine: Machine, core: Core, warp: Warp, holder: InFlight, next_cause: int, now: int
) -> None:
    """The instruction that has held the warp commits."""
    _spend(machine, core, warp, holder.site, warp.books.cause, now + 1)
    warp.books.cause = next_cause
