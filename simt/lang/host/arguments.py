"""A kernel's arrays: how they are declared, and how a launch gives them shapes, types and values."""

import inspect
import re
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from simt.lang.frontend.tiles import dtype_named
from simt.lang.ir.buffers import DTYPES
from simt.launch.inputs import Input, bind_inputs, refuse_missing
from simt.launch.parameters import Parameter
from simt.support.arrays import Array, Data, by_value, check_total, converted, dtype_name, dtype_of, read_data
from simt.support.errors import SimtError, suggest

_SIZE = r"\w+(?: or \w+)?"
_TYPE = re.compile(rf"\s*(\w+)\[\s*({_SIZE}(?:\s*,\s*{_SIZE})*)\s*\]\s*", re.ASCII)


class Declared:
    """An array's type, such as "f32[rows, 64]". Its element type and its sizes may name parameters."""

    _optional = False
    _default: Callable[..., Any] | None = None

    def __init__(self, type: str, /) -> None:
        if not isinstance(type, str) or not (match := _TYPE.fullmatch(type)):
            raise SimtError(f"{type!r} is not an array's type", cure="write it like 'f32[rows, 64]'")
        self._text, self._dtype = type.strip(), match[1]
        self._sizes = [size.strip().split(" or ") for size in match[2].split(",")]

    def _check_names(self, name: str, parameters: Mapping[str, Parameter]) -> None:
        if self._dtype not in parameters:
            dtype_named(self._dtype)
        for size in (size for choices in self._sizes for size in choices if not size.isdigit()):
            if size not in parameters or parameters[size].type is not int:
                cause = f"array '{name}' has the size '{size}', which is no integer parameter"
                raise SimtError(cause, cure=f"add '*, {size}: int = 64' to the function")

    def _input(self, name: str, params: Mapping[str, Any], *, is_given: bool = False) -> Input:
        """`a or b` is the parameter a, unless nothing has set it."""
        sizes = (c[0] if is_given or params.get(c[0]) is not None else c[-1] for c in self._sizes)
        dtype = dtype_of(dtype_named(params.get(self._dtype, self._dtype)).name)
        return Input(name, dtype, tuple(int(size) if size.isdigit() else size for size in sizes))


class Out(Declared):
    """An array that the kernel writes, and the run keeps as a tile."""


class In(Declared):
    """An array that the kernel reads. An `optional` one that is not given is None.

    `default` makes the array when it is not given. Like a reference, it takes what it names: parameters,
    earlier inputs, and `rng`, a seeded `numpy.random.RandomState`. `random` does the same, but only when no
    plain input is given.
    """

    def __init__(
        self,
        type: str,
        /,
        *,
        optional: bool = False,
        default: Callable[..., Any] | None = None,
        random: Callable[..., Any] | None = None,
    ) -> None:
        super().__init__(type)
        self._optional, self._default = optional, default or random
        self._is_required = not optional and not default


class InOut(In):
    """An input that the kernel also writes, and the run keeps as a tile."""


def call_by_name(function: Callable[..., Any], available: Mapping[str, Any]) -> Any:
    """Call a host function with those of `available` that it names, or with all if it takes `**`."""
    wanted = inspect.signature(function).parameters.values()
    if any(each.kind is each.VAR_KEYWORD for each in wanted):
        return function(**available)
    for each in wanted:
        if each.name not in available and each.default is each.empty:
            cause = (
                f"{getattr(function, '__name__', 'a function')} takes '{each.name}', which the kernel lacks"
            )
            raise SimtError(cause, cure=suggest(each.name, available))
    return function(**{each.name: available[each.name] for each in wanted if each.name in available})


@dataclass
class Problem:
    inputs: dict[str, Array | None]
    params: dict[str, Any]


def bind(
    declared: Mapping[str, In],
    parameters: Mapping[str, Parameter],
    given: Mapping[str, Data],
    chosen: Mapping[str, Any],
    seed: int,
) -> Problem:
    """Every input and parameter. With no input given, all are random; with some, the others must be too."""
    check_total(given.values(), "the inputs")
    data = {name: read_data(value, f"input '{name}'") for name, value in given.items() if value is not None}
    required = [name for name, each in declared.items() if each._is_required]
    has_operands = any(name in data for name in required)
    refuse_missing(required, data)

    chosen = dict(chosen)
    for name, value in data.items():
        parameter = parameters.get(declared[name]._dtype)
        if (
            parameter
            and isinstance(value, np.ndarray)
            and dtype_name(value.dtype) in (parameter.choices or DTYPES)
        ):
            chosen.setdefault(parameter.name, dtype_name(value.dtype))
    defaults = {name: parameter.default for name, parameter in parameters.items()}
    plain = [
        name for name, each in declared.items() if name in data or (name in required and not each._default)
    ]
    inputs = [declared[name]._input(name, defaults | chosen, is_given=name in data) for name in plain]
    arrays, params = bind_inputs(inputs, data, chosen, defaults, seed)
    for each in declared.values():
        for first, *others in each._sizes:
            if others and params[first] is None:
                params[first] = int(others[0]) if others[0].isdigit() else params[others[0]]

    problem = Problem({name: arrays.get(name) for name in declared}, params)
    for name, each in declared.items():
        if name not in arrays and each._default and not (each._optional and (has_operands or name in given)):
            rng = np.random.RandomState([seed, zlib.crc32(name.encode())])
            made = call_by_name(each._default, {**params, **problem.inputs, "rng": rng})
            if made is not None:
                known = {key: value for key, value in params.items() if value is not None}
                array, sizes = bind_inputs(
                    [each._input(name, params, is_given=True)], {name: made}, known, params, seed
                )
                problem.inputs[name] = array[name]
                params |= sizes
    return problem


def as_declared(name: str, declared: Declared, params: Mapping[str, Any], values: Any) -> Array:
    """An array that `prepare` made, in the declared element type and whatever shape it has."""
    array = np.atleast_1d(by_value(values, f"array '{name}'"))
    return converted(array, declared._input(name, params).dtype, f"array '{name}'")
