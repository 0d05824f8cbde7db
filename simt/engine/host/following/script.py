"""One warp's instructions in the trace, handed out in the order of the program."""

from collections import deque
from collections.abc import Iterator

from simt.engine.host.following.steps import Decoded, Steps
from simt.results.rtl.trace import Executed
from simt.target.isa import Op

_MOST_OVERTAKEN = 4096
_NEARBY = 64


class Script:
    def __init__(self, instructions: Iterator[Executed], steps: Steps, *, is_in_order: bool) -> None:
        self._rest, self._steps, self._is_in_order = instructions, steps, is_in_order
        self._read: deque[Executed] = deque()
        self.last: Executed | None = None  # that was read

    def at(self, index: int) -> Executed | None:
        while len(self._read) <= index:
            if (executed := next(self._rest, None)) is None:
                return None
            self._read.append(executed)
            self.last = executed
        return self._read[index]

    def _upcoming(self, count: int) -> Iterator[Executed]:
        for index in range(count):
            if (executed := self.at(index)) is None:
                return
            yield executed

    def take(self, step: Decoded) -> Executed | None:
        """Later instructions may have issued first, unless they need this one's result or its branch."""
        for index, executed in enumerate(self._upcoming(_MOST_OVERTAKEN)):
            if executed.pc == step.pc:
                del self._read[index]
                return executed
            if self._is_in_order or step.holds_warp or self._steps[executed.pc].reads(step.rd):
                break
        return None

    def put_back(self, executed: Executed) -> None:
        self._read.appendleft(executed)

    def may_end_before(self, step: Decoded) -> bool:
        """Whether what is left could all have overtaken this instruction, just before the trace ended."""
        return not (self._is_in_order or step.holds_warp or self.at(_NEARBY))

    def value_read(self, register: int) -> list[int] | None:
        """What the next instruction that reads a register finds in it."""
        for executed in self._upcoming(_NEARBY):
            step = self._steps[executed.pc]
            for place, source in step.sources:
                if source == register:
                    return executed.operands[place]
            if step.rd == register:
                break
        return None

    def polls_again(self, poll: Decoded) -> bool:
        for executed in self._upcoming(_NEARBY):
            step = self._steps[executed.pc]
            if step.timed is poll.timed or step.is_store or step.op == Op.BAR:
                return step.timed is poll.timed
        return False
