"""Planning ahead within a core, and the books that the pipeline keeps on each warp."""

from simt.engine.native.compiler import inlined, rare
from simt.engine.native.scalars import choose
from simt.engine.observers.profile import note_wait
from simt.engine.semantics.basics import ask_host
from simt.engine.state.codes import Cause, Request
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.pipeline import WHEEL_MASK, Fetched, Slot


@inlined
def plan(core: Core, cycle: int) -> Slot:
    """The slot of a cycle less than a turn of the wheel ahead. The core will tick then."""
    core.pipeline.planned |= 1 << (cycle & WHEEL_MASK)
    return core.pipeline.wheel[cycle & WHEEL_MASK]


@inlined
def wake_core(machine: Machine, core: Core, cycle: int) -> None:
    """Have a core tick at a coming cycle, on behalf of some other part."""
    machine.wake_at[core.index] = min(machine.wake_at[core.index], cycle)
    machine.next_cycle = min(machine.next_cycle, cycle)


@inlined
def buffer_entry(machine: Machine, warp: Warp, serial: int) -> Fetched:
    """The place in the warp's instruction buffer of the instruction that had `serial` before it."""
    own = warp.pipeline
    return own.buffer[(serial - own.buffer_origin) & machine.timing.buffer_mask]


@inlined
def step_pointer(pointer: int, count: int) -> int:
    return choose(pointer + 1 == count, 0, pointer + 1)


@inlined
def advance_pointer(pointer: int, steps: int, count: int) -> int:
    pointer += steps
    return pointer if pointer < count else pointer - count if pointer < 2 * count else pointer % count


@inlined
def charge(machine: Machine, warp: Warp, cycle: int) -> None:
    """Enter the warp's wait up to `cycle` in its books and in the profile."""
    books = warp.pipeline
    cause, cycles = books.cause, cycle - books.cause_since
    books.cycles[cause] += cycles
    if machine.is_profiled:
        note_wait(warp, cause, cycles)


@inlined
def true_cause(warp: Warp, cause: int) -> int:
    """Whatever holds up a loop that polls Gemmini, the warp would only poll again."""
    books = warp.pipeline
    return choose((books.issued < books.polls_until) & (cause < Cause.BARRIER), Cause.GEMMINI, cause)


@inlined
def blame(machine: Machine, warp: Warp, cause: int, cycle: int) -> None:
    """Put the warp's cycles from `cycle` on down to `cause`."""
    books = warp.pipeline
    cycle = max(cycle, books.cause_since)
    charge(machine, warp, cycle)
    books.cause = true_cause(warp, cause)
    books.cause_since = cycle


@rare
def _append_event(machine: Machine, core: Core, warp: Warp, stage: int, serial: int, cycle: int) -> None:
    log = machine.log
    if log.count == log.capacity:
        ask_host(machine, Request.DRAIN_EVENTS, 0, 0)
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
