"""A kernel's named inputs: the user's arrays, whose shapes set parameters, or else seeded random ones."""

import math
import re
import zlib
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from simt.support.arrays import (
    Array,
    Data,
    check_size,
    check_total,
    converted,
    dtype_name,
    dtype_of,
    is_float,
    read_data,
    shape_text,
)
from simt.support.errors import SimtError
from simt.support.packing import packed_size, unpacked

# They are made before the kernel can refuse their sizes, so a mistyped size must not take long.
_MAX_RANDOM_BYTES = 128 << 20
_TYPE = re.compile(r"\s*(\w+)\s*\[\s*(\w+(?:\s*,\s*\w+)*)\s*\]\s*", re.ASCII)


@dataclass(frozen=True)
class Input:
    """A named array. Each of its sizes is a number or the name of an integer parameter."""

    name: str
    dtype: np.dtype[Any]
    sizes: tuple[int | str, ...]

    @classmethod
    def parse(cls, name: str, text: str, place: str) -> "Input":
        match = _TYPE.fullmatch(text)
        if not match:
            raise SimtError(f"input '{name}' has the type {text!r}", place, "write it like 'f32[rows, 64]'")
        sizes = (size.strip() for size in match[2].split(","))
        return cls(name, dtype_of(match[1], place), tuple(int(s) if s.isdigit() else s for s in sizes))

    @property
    def wanted(self) -> str:
        return "[" + ", ".join(map(str, self.sizes)) + "]"

    def shape(self, params: Mapping[str, object]) -> tuple[int, ...]:
        shape = []
        for size in self.sizes:
            value = params[size] if isinstance(size, str) else size
            if not isinstance(value, int) or value < 1:
                raise SimtError(f"{size}={value} cannot be a size of '{self.name}'", cure="give 1 or more")
            shape.append(value)
        return tuple(shape)


def refuse_missing(required: Sequence[str], given: Container[str], place: str = "") -> None:
    """Random values beside the user's own would hide a forgotten input."""
    missing = [name for name in required if name not in given]
    if 0 < len(missing) < len(required):
        cure = f"give all of {', '.join(required)}, or none of them for random ones"
        raise SimtError(f"input '{missing[0]}' is missing", place, cure)


def bind_inputs(
    declared: Sequence[Input],
    given: Mapping[str, Data],
    chosen: Mapping[str, object],
    defaults: Mapping[str, object],
    seed: int,
) -> tuple[dict[str, Array], dict[str, object]]:
    """Every input and every parameter, from the inputs `given` and the parameters `chosen` by the user."""
    check_total(given.values(), "the inputs")
    data = {i.name: read_data(given[i.name], f"input '{i.name}'") for i in declared if i.name in given}
    fixed = {name: (value, "the parameter") for name, value in chosen.items()}
    for each in declared:
        if isinstance(array := data.get(each.name), np.ndarray):
            _fix_sizes(each, array.shape, fixed)
    params = {**defaults, **{name: value for name, (value, _) in fixed.items()}}
    sizes = {each.name: math.prod(each.shape(params)) * each.dtype.itemsize for each in declared}
    if (total := sum(size for name, size in sizes.items() if name not in data)) > _MAX_RANDOM_BYTES:
        cause = f"the random inputs would take {total:,} bytes, and the limit is {_MAX_RANDOM_BYTES:,}"
        raise SimtError(cause, cure="choose smaller sizes, or give the inputs yourself")
    for name, size in sizes.items():
        check_size(size, f"input '{name}'", "give a smaller one")
    return {i.name: _array(i, data.get(i.name), i.shape(params), seed) for i in declared}, params


def _fix_sizes(declared: Input, shape: tuple[int, ...], fixed: dict[str, tuple[object, str]]) -> None:
    cause = f"input '{declared.name}' is {shape_text(shape)}, but must be {declared.wanted}"
    if len(shape) != len(declared.sizes):
        raise SimtError(cause, cure=f"give an array of {len(declared.sizes)} dimensions")
    for size, actual in zip(declared.sizes, shape, strict=True):
        if isinstance(size, int):
            if size != actual:
                raise SimtError(cause, cure="give an array of that shape")
            continue
        value, source = fixed.setdefault(size, (actual, f"input '{declared.name}'"))
        if value != actual:
            raise SimtError(f"{cause}, and {source} makes {size} {value}", cure="make the two agree")


def _array(declared: Input, data: Array | bytes | None, shape: tuple[int, ...], seed: int) -> Array:
    if data is None:
        return _random(declared, shape, seed)
    if not isinstance(data, bytes):
        return converted(data, declared.dtype, f"input '{declared.name}'")
    size = packed_size(declared.dtype, shape, place=f"input '{declared.name}'")
    if len(data) != size:
        raise SimtError(
            f"input '{declared.name}' has {len(data):,} raw bytes, but {shape_text(shape)} takes {size:,}",
            cure=f"give a .npy file, which knows its shape, or set the parameters in {declared.wanted}",
        )
    return unpacked(np.frombuffer(data, np.uint8), declared.dtype, shape).copy()


def _random(declared: Input, shape: tuple[int, ...], seed: int) -> Array:
    # Stored golden tiles depend on these values, and only RandomState's streams are frozen by NumPy.
    stream = np.random.RandomState([seed, zlib.crc32(declared.name.encode())])
    if dtype_name(declared.dtype) == "e8m0":  # it has only powers of two
        return np.exp2(stream.randint(-2, 3, shape)).astype(declared.dtype)
    if is_float(declared.dtype):
        return stream.standard_normal(shape).astype(declared.dtype)
    return stream.randint(0, 100, shape, dtype=np.int32).astype(declared.dtype)
