"""The books that every pipeline keeps on its warps: what each cycle went on, and each instruction's times."""

from simt.engine.native.compiler import inlined, rare
from simt.engine.native.scalars import seldom
from simt.engine.observers.profile import note_wait
from simt.engine.semantics.basics import ask_host
from simt.engine.state.books import Books
from simt.engine.state.codes import Cause, HostCall
from simt.engine.state.machine import Core, Machine, Warp

_LONGEST_POLL = 6  # instructions in a loop that does nothing but wait
_NOT_RUNNING = frozenset({Cause.BARRIER, Cause.INACTIVE})


@rare
def note_poll(warp: Warp) -> int:
    """The warp reads Gemmini's status. If it has just done so, the next trip is taken to be like the last."""
    books = warp.books
    issues = books.cycles[Cause.ISSUE]
    trip = issues - books.polled_at
    if trip <= _LONGEST_POLL and books.polled_at != 0:
        books.polls_until = issues + trip + 1
    books.polled_at = issues
    return Cause.GEMMINI


@inlined
def _true_cause(books: Books, cause: int) -> int:
    """Whatever holds up a loop that polls Gemmini, the warp would only poll again."""
    if seldom(books.cycles[Cause.ISSUE] < books.polls_until) and cause not in _NOT_RUNNING:
        return Cause.GEMMINI
    return cause


@inlined
def charge(machine: Machine, warp: Warp, cycle: int) -> None:
    """Enter the warp's wait up to `cycle` in its books and in the profile."""
    books = warp.books
    cause, cycles = books.cause, cycle - books.cause_since
    books.cycles[cause] += cycles
    if machine.is_profiled:
        note_wait(warp, cause, cycles)


@inlined
def blame(machine: Machine, warp: Warp, cause: int, cycle: int) -> None:
    """Put the warp's cycles from `cycle` on down to `cause`."""
    books = warp.books
    cycle = max(cycle, books.cause_since)
    charge(machine, warp, cycle)
    books.cause = _true_cause(books, cause)
    books.cause_since = cycle


@inlined
def book_issue(warp: Warp, next_cause: int, cycle: int) -> None:
    """The warp, charged up to `cycle`, issues in it. What follows goes down to `next_cause`."""
    books = warp.books
    books.cycles[Cause.ISSUE] += 1
    books.cause = _true_cause(books, next_cause)
    books.cause_since = cycle + 1


@rare
def _append_event(machine: Machine, core: Core, warp: Warp, stage: int, serial: int, cycle: int) -> None:
    log = machine.log
    if log.count == log.capacity:
        ask_host(machine, HostCall.DRAIN_EVENTS, 0, 0)
        log.count = 0
    event = log.events[log.count]
    log.count += 1
    event.cycle = cycle
    event.pc = warp.pc
    event.mask = warp.mask
    event.serial = serial
    event.core = core.index
    event.warp = warp.index
    event.stage = stage


@inlined
def log_event(machine: Machine, core: Core, warp: Warp, stage: int, serial: int, cycle: int) -> None:
    """Note one of an instruction's times. The PC and mask are its own only at issue."""
    if machine.log.capacity != 0:
        _append_event(machine, core, warp, stage, serial, cycle)
