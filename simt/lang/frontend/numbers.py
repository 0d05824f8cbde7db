"""Numbers as a kernel holds them: constants, which Python may use, and run-time values, which it may not."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias, TypeGuard

import numpy as np

from simt.lang.frontend.builder import ACTIVE, builder
from simt.lang.ir.values import RANGES, Scalar, Value, depth_of, is_typed, kind_of, typed

_DEEPEST = 24  # operations of an expression, before it gets a name


@dataclass(frozen=True, eq=False)
class Settled:
    """A run-time value that can be only one number, such as the counter of a loop of one trip.

    It keeps a run-time value's meaning: as an index, it never counts from the end.
    """

    value: int | float

    def __index__(self) -> int:
        return range(self.value).stop  # type: ignore[arg-type]

    def __bool__(self) -> bool:
        return bool(self.value)


RunTime: TypeAlias = Scalar | Settled
Number: TypeAlias = RunTime | int | float | np.integer | np.floating | np.bool_


def is_number(value: object) -> TypeGuard[Number]:
    return isinstance(value, Scalar | Settled | int | float | np.integer | np.floating | np.bool_)


def value_of(number: Number) -> Value:
    if isinstance(number, Settled):
        return number.value
    if isinstance(number, np.integer):
        name = f"{number.dtype.kind}{8 * number.itemsize}"
        return typed(number.item(), next((kind for kind in RANGES if kind == name), "i32"))
    return number.item() if isinstance(number, np.generic) else number


def at_run_time(value: Value) -> RunTime:
    return value if isinstance(value, Scalar) else Settled(value)


def computed(function: Callable[..., Value], *operands: Number) -> Number:
    """It is a run-time value if any operand is."""
    values = [value_of(each) for each in operands]
    result = function(*values)
    if depth_of(result) > _DEEPEST and ACTIVE.get(None) is not None:
        result = builder().let(result, "part")
    if kind_of(result) != "f32" and any(map(is_typed, values)):
        result = typed(result)
    return at_run_time(result) if any(isinstance(each, RunTime) for each in operands) else result


def held(value: object, name: str = "") -> object:
    """As a variable of this name holds it."""
    return computed(lambda number: builder().let(number, name), value) if is_number(value) else value
