"""The L2's scheduler. In a cycle it takes one request, and lets one entry do all that it can do now.

Like the RTL's registers, it sees entries, queues and the directory's write buffer as the cycle found them.
"""

from simt.engine.native.compiler import inlined
from simt.engine.native.scalars import choose, lowest_bit, seldom
from simt.engine.native.vectors import equal, lane_numbers, less, load, splat
from simt.engine.state.caches import Transfer
from simt.engine.state.codes import NEVER
from simt.engine.state.l2 import L2, NONE, Entry, Step
from simt.engine.state.machine import Machine
from simt.engine.state.memory import VECTOR_LANES
from simt.engine.timing.memory.l2_data import beats_of, is_answering, start_answer, tick_source_d
from simt.engine.timing.memory.l2_entries import plan_hit, read_directory, review, set_of, takes_last_step
from simt.engine.timing.memory.l2_outer import (
    can_evict,
    evict_line,
    fetch_line,
    move_lines,
    next_reply_at,
    pass_reply,
)
from simt.engine.timing.memory.searching import find_word

_WRAPPED = 1 << 16  # above any entry's number


@inlined
def _choose_entry(l2: L2, now: int) -> int:
    """The first after the last one chosen that is blocked in none of its steps."""
    blocked = Step.EVICT * (not can_evict(l2, now)) | Step.ANSWER * (l2.source_d.beats_left != 0)
    blocked |= Step.WRITE_DIRECTORY * l2.is_writing_directory
    nearest = NEVER  # its number, and above that whether it lies before the pointer
    for first in range(0, l2.entry_count, VECTOR_LANES):
        possible = load(l2.possible + first)
        able = equal(possible & blocked, splat(0)) & ~equal(possible, splat(0))
        onward = able & ~less(lane_numbers() + first, splat(l2.pointer))
        rank = first + choose(onward != 0, lowest_bit(onward), _WRAPPED + lowest_bit(able))
        nearest = min(nearest, choose(able != 0, rank, NEVER))
    if nearest == NEVER:
        return NONE
    number = nearest & (_WRAPPED - 1)
    l2.ready_count -= 1
    l2.pointer = number + 1
    return number


@inlined
def _take_step(machine: Machine, number: int, now: int) -> bool:
    """True if it writes the directory."""
    l2 = machine.l2
    entry = l2.entries[number]
    steps = l2.possible[number]
    l2.possible[number] = 0
    if seldom(steps & Step.EVICT != 0):
        evict_line(machine, number, now)
        entry.steps ^= Step.EVICT
        return True
    if steps & Step.FETCH != 0:
        fetch_line(machine, number, now)
    if steps & Step.ANSWER != 0:
        start_answer(l2, entry.request)
    if steps & Step.ACKNOWLEDGE != 0:
        l2.open_grants -= 1
        l2.acknowledged_at = now
    entry.steps ^= steps
    return steps & Step.WRITE_DIRECTORY != 0


@inlined
def _queue(l2: L2, entry: Entry, request: Transfer) -> None:
    place = l2.free_waiting
    waiting = l2.waiting[place]
    l2.free_waiting = waiting.next
    waiting.request = request
    waiting.next = NONE
    if entry.first == NONE:
        entry.first = place
    else:
        l2.waiting[entry.last].next = place
    entry.last = place


@inlined
def _next_in_queue(l2: L2, entry: Entry) -> Transfer:
    waiting = l2.waiting[entry.first]
    entry.first, waiting.next, l2.free_waiting = waiting.next, l2.free_waiting, entry.first
    return waiting.request


@inlined
def _reload(l2: L2, number: int, request: Transfer) -> int:
    """The entry goes on with another request for its set. Returns it if it must read the directory."""
    entry = l2.entries[number]
    is_repeat = l2.tags[entry.slot] == (request.address >> l2.line_shift) + 1
    entry.request = request
    if not is_repeat:
        return number
    plan_hit(l2, entry)
    review(l2, number)
    return NONE


@inlined
def _allocate(l2: L2, request: Transfer) -> int:
    number = find_word(l2.is_used, l2.entry_count, 0)
    l2.is_used[number] = 1
    l2.entries[number].request = request
    l2.entries_used += 1
    l2.owners[set_of(l2, request.address)] = number + 1
    return number


@inlined
def _release(l2: L2, number: int) -> None:
    l2.is_used[number] = 0
    l2.entries_used -= 1
    l2.owners[set_of(l2, l2.entries[number].request.address)] = 0


@inlined
def _hand_out_requests(l2: L2, ending: int, request: Transfer, is_offered: bool) -> bool:
    """Find places for the request on offer, and the next one for an entry that ends. True if it is taken."""
    owner = l2.owners[set_of(l2, request.address)] - 1 if is_offered else NONE
    has_place = l2.free_waiting != NONE
    is_taken = is_released = False
    l2.reader = NONE
    if ending != NONE:
        entry = l2.entries[ending]
        if seldom(entry.first != NONE):
            l2.reader = _reload(l2, ending, _next_in_queue(l2, entry))
        elif owner == ending:
            l2.reader = _reload(l2, ending, request)
            return True
        else:
            is_released = True
    if seldom(owner != NONE):
        is_taken = has_place
        if is_taken:
            _queue(l2, l2.entries[owner], request)
    elif is_offered and l2.reader == NONE and l2.entries_used < l2.entry_count:
        l2.reader = _allocate(l2, request)
        is_taken = True
    if is_released:
        _release(l2, ending)
    return is_taken


@inlined
def tick_l2(machine: Machine, request: Transfer, is_offered: bool, now: int) -> bool:
    """True if it takes the request."""
    l2 = machine.l2
    has_replies = next_reply_at(l2) <= now
    if has_replies:
        pass_reply(machine, now)
    looked_up, ending, writes_directory = l2.reader, NONE, False
    number = _choose_entry(l2, now) if l2.ready_count != 0 else NONE
    if number != NONE:
        writes_directory = _take_step(machine, number, now)
        if takes_last_step(l2.entries[number]):
            ending = number
        else:
            review(l2, number)
    is_offered &= not request.is_write or l2.put_beats < l2.put_limit
    is_taken = _hand_out_requests(l2, ending, request, is_offered)
    if is_taken:
        l2.accesses += 1
        l2.put_beats += beats_of(l2, request) * request.is_write
    if l2.reader != NONE:
        read_directory(l2, l2.entries[l2.reader])
    # The directory has one port, so a write stays in its buffer until a cycle in which nothing reads.
    l2.is_writing_directory = writes_directory or (l2.is_writing_directory and l2.reader != NONE)
    if looked_up != NONE:
        review(l2, looked_up)
    taken_arrays = move_lines(machine, now) if has_replies or l2.evicted_beats != 0 else 0
    if is_answering(l2):
        tick_source_d(l2, taken_arrays)
    is_busy = (l2.ready_count | l2.evicted_beats != 0) | (l2.reader != NONE) | l2.is_writing_directory
    l2.wake_at = (
        now + 1 if is_busy | is_answering(l2) | l2.output.has_answer else max(now + 1, next_reply_at(l2))
    )
    return is_taken
