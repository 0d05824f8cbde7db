"""A range with run-time bounds, and the loop that counts through it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NoReturn

from simt.lang.frontend.builder import builder
from simt.lang.frontend.control import LOOPING, Loop, Scope
from simt.lang.frontend.numbers import is_number, value_of
from simt.lang.ir.arithmetic import apply, both, held_as, select
from simt.lang.ir.integers import assumed
from simt.lang.ir.statements import Declare
from simt.lang.ir.values import (
    INT_MAX,
    INT_MIN,
    Operator,
    Scalar,
    Value,
    bits_of,
    bounds,
    kind_of,
    spread_of,
)
from simt.support.errors import SimtError


@dataclass(frozen=True)
class Range:
    start: Value
    stop: Value
    step: Value = 1

    @classmethod
    def of(cls, *numbers: object) -> "Range":
        values = [value_of(each) for each in numbers if is_number(each) and kind_of(value_of(each)) != "f32"]
        if len(values) < len(numbers):
            raise SimtError("range() takes integers", cure="use // to divide, or convert with i32(x)")
        if any(isinstance(value, int) and not INT_MIN <= value <= INT_MAX for value in values):
            raise SimtError(
                "a loop's counter is an i32, and this range leaves it", cure="stop at 2**31 - 1 at most"
            )
        values = [builder().let(held_as(value, "i32"), "bound") for value in values]
        result = cls(0, *values) if len(values) == 1 else cls(*values)
        if result.step == 0:
            raise SimtError("the step of a range cannot be 0", cure="give another step")
        return result

    def __bool__(self) -> NoReturn:
        raise SimtError("a run-time range is only for a `for` statement", cure="compare its bounds")

    def has_not_passed(self, value: Value) -> Value:
        rises, falls = apply(Operator.GT, self.step, 0), apply(Operator.LT, self.step, 0)
        below, above = apply(Operator.LT, value, self.stop), apply(Operator.GT, value, self.stop)
        return apply(Operator.OR_, both(rises, below), both(falls, above))

    def after(self, value: Value) -> Value:
        """The counter of the next trip, or the stop if that would wrap round."""
        (low, high), (least, most), following = bounds(value), bounds(self.step), value + self.step
        if low + least >= INT_MIN and high + most <= INT_MAX:
            return following
        wraps = apply(Operator.XOR, apply(Operator.LT, following, value), apply(Operator.LT, self.step, 0))
        return select(wraps, self.stop, following)

    def within(self, counter: Scalar) -> Value:
        """The counter, with what is known of it inside the body."""
        (first_low, first_high), (stop_low, stop_high) = bounds(self.start), bounds(self.stop)
        low, high = min(first_low, stop_low + 1), max(first_high, stop_high - 1)
        if bounds(self.step)[0] > 0:
            low, high = first_low, stop_high - 1
            if first_low == first_high and isinstance(self.step, int):
                high -= (high - low) % self.step
        elif bounds(self.step)[1] < 0:
            low, high = stop_low + 1, first_high
        steps = bits_of(self.start) | bits_of(self.step)
        return assumed(counter, low, max(low, high), -(steps & -steps))


def counted(
    frame: Scope, span: Range, name: str, body: Callable[[Value], None], *, is_over_blocks: bool = False
) -> None:
    out = builder()
    counter = out.variable(name, "i32", spread_of(span.start, span.step))
    inside = span.within(counter)
    out.add(Declare(counter, span.start, place=out.place))
    Loop(frame, is_over_blocks=is_over_blocks).make(
        lambda: both(frame.variables[LOOPING], span.has_not_passed(counter)),
        lambda: body(inside),
        [(counter, span.after(inside))],
    )
