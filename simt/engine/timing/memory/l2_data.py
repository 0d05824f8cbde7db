"""The L2's data: a few arrays with one port each, and the pipeline that makes the answers (SourceD).

At an array an eviction's read goes first, then a fill, then a write, and last the read for an answer.
"""

from simt.engine.native.compiler import inlined
from simt.engine.state.caches import Transfer
from simt.engine.state.l2 import L2, Beat, SourceD


@inlined
def array_of(l2: L2, address: int) -> int:
    """As a bit of a mask."""
    return 1 << (address >> l2.beat_shift & l2.array_mask)


@inlined
def beats_of(l2: L2, request: Transfer) -> int:
    return ((request.size - 1) >> l2.beat_shift) + 1


@inlined
def start_answer(l2: L2, request: Transfer) -> None:
    source = l2.source_d
    source.read.transfer = request
    source.read.has_answer = True
    source.beats_left = beats_of(l2, request)


@inlined
def _holds(beat: Beat, address: int, shift: int) -> bool:
    return beat.is_full & ((beat.transfer.address ^ address) >> shift == 0)


@inlined
def _is_in_later_stage(source: SourceD, address: int, shift: int) -> bool:
    return (
        _holds(source.wait, address, shift)
        | _holds(source.answer, address, shift)
        | _holds(source.write, address, shift)
    )


@inlined
def uses_line(l2: L2, address: int) -> bool:
    return _is_in_later_stage(l2.source_d, address, l2.line_shift)


@inlined
def _needs_array(l2: L2) -> bool:
    """A partial write reads too. A later stage that holds the same bytes passes them back."""
    source = l2.source_d
    request = source.read.transfer
    if source.has_read or (request.is_write and not request.is_partial):
        return False
    return not _is_in_later_stage(source, request.address, l2.beat_shift)


@inlined
def _pass_first_stage(l2: L2) -> None:
    """A read is answered with every beat, and a write with its first."""
    source = l2.source_d
    request = source.read.transfer
    source.beats_left -= 1
    source.wait = source.read
    source.wait.is_full = True
    source.wait.transfer.is_last = request.is_last and (request.is_write or source.beats_left == 0)
    source.read.has_answer = not request.is_write
    source.has_read = False
    request.address += 1 << l2.beat_shift


@inlined
def tick_source_d(l2: L2, taken_arrays: int) -> None:
    """The bus has had its chance to take the third stage's answer."""
    source = l2.source_d
    can_write = True
    if source.write.is_full and source.write.transfer.is_write:
        array = array_of(l2, source.write.transfer.address)
        can_write = taken_arrays & array == 0
        taken_arrays |= array
    has_data = source.beats_left != 0
    if has_data and _needs_array(l2):
        source.has_read = has_data = taken_arrays & array_of(l2, source.read.transfer.address) == 0
    if can_write:
        source.write.is_full = False
        if source.answer.is_full and not source.answer.has_answer:
            source.write = source.answer
            source.answer.is_full = False
    if source.wait.is_full and not source.answer.is_full:
        source.answer = source.wait
        source.wait.is_full = False
        l2.put_beats -= source.answer.transfer.is_write
    if has_data and not source.wait.is_full:
        _pass_first_stage(l2)


@inlined
def is_answering(l2: L2) -> bool:
    source = l2.source_d
    return (source.beats_left != 0) | source.wait.is_full | source.answer.is_full | source.write.is_full


@inlined
def next_answer(l2: L2) -> Beat:
    """For the bus, which clears its `has_answer` on taking it."""
    return l2.output if l2.output.has_answer else l2.source_d.answer


@inlined
def set_answer_aside(l2: L2) -> None:
    """The bus has no room, but a buffer of one place may."""
    if not l2.output.has_answer:
        l2.output = l2.source_d.answer
        l2.source_d.answer.has_answer = False
