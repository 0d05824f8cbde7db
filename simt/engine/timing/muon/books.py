"""What a warp's cycles went on, when its instructions issue out of order.

The cycles since a warp's last issue go to the instruction that issues next, and to whatever held that one
up in each of them. So they are entered only then.
"""

from simt.engine.native.compiler import inlined
from simt.engine.state.codes import Cause
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.muon.pipeline import InFlight
from simt.engine.timing.books import log_event
from simt.target.isa.ops import Kind

_DECODE_TO_ISSUE = 5
_ADMISSION_TO_ISSUE = 3
_READ_TO_ISSUE = 2


@inlined
def log_time(machine: Machine, core: Core, instruction: InFlight, stage: int, cycle: int) -> None:
    if machine.log.capacity != 0:
        log_event(machine, core, core.warps[instruction.warp], stage, instruction.serial, cycle)


@inlined
def _spend(machine: Machine, warp: Warp, instruction: InFlight, cause: int, until: int) -> None:
    books = warp.books
    cycles = until - books.cause_since
    if cycles > 0:
        books.cycles[cause] += cycles
        books.cause_since = until
        if machine.is_profiled:
            instruction.site[0].cycles[cause] += cycles


@inlined
def _hold_cause(kind: int) -> int:
    if kind == Kind.BRANCH:
        return Cause.BRANCH
    return (
        Cause.BARRIER if kind == Kind.BARRIER else Cause.FENCE if kind == Kind.FENCE else Cause.WARP_CONTROL
    )


@inlined
def _count_issue(warp: Warp) -> None:
    warp.books.cycles[Cause.ISSUE] += 1
    warp.books.cause_since += 1


@inlined
def _spend_on_fetch(machine: Machine, warp: Warp, instruction: InFlight, later_cycles: int, now: int) -> None:
    waits = instruction.waits
    _spend(machine, warp, instruction, Cause.INSTRUCTION_MISS, min(waits.miss_ended_at + later_cycles, now))
    _spend(machine, warp, instruction, waits.fetch_cause, min(waits.decoded_at + later_cycles, now))


@inlined
def book_join(machine: Machine, warp: Warp, join: InFlight, now: int) -> None:
    """It ends at decode, and counts as the warp's issue in the first cycle that has none."""
    _spend_on_fetch(machine, warp, join, 0, now)
    _count_issue(warp)


@inlined
def book_issue(machine: Machine, core: Core, instruction: InFlight, now: int) -> None:
    """Each wait counts until the first cycle in which the instruction could have issued after it."""
    warp, waits, station = core.warps[instruction.warp], instruction.waits, core.muon.station
    if warp.books.cause_since < now:
        _spend_on_fetch(machine, warp, instruction, _DECODE_TO_ISSUE, now)
        _spend(
            machine,
            warp,
            instruction,
            waits.hazard_cause,
            min(waits.hazard_ended_at + _ADMISSION_TO_ISSUE, now),
        )
        _spend(
            machine,
            warp,
            instruction,
            waits.admission_cause,
            min(waits.admitted_at + _ADMISSION_TO_ISSUE, now),
        )
        _spend(machine, warp, instruction, waits.operand_cause, min(waits.ready_at + _READ_TO_ISSUE, now))
        _spend(machine, warp, instruction, station.held_cause, station.held_until)
        _spend(machine, warp, instruction, Cause.OTHER_WARPS, now)
    _count_issue(warp)
    if instruction.holds_warp:
        warp.books.cause = _hold_cause(instruction.micro_op.kind)


@inlined
def book_resumption(machine: Machine, warp: Warp, holder: InFlight, next_cause: int, now: int) -> None:
    """The instruction that has held the warp commits."""
    _spend(machine, warp, holder, warp.books.cause, now + 1)
    warp.books.cause = next_cause
