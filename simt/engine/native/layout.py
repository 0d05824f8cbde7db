"""C structs declared as annotated classes, which the host and compiled code both read by attribute.

Compiled code passes a struct by reference and widens every integer that it loads to 64 bits, so that it
needs no casts. This module does not import numba: a run that finds the engine in the cache never does.
"""

import ctypes
from collections.abc import Iterator
from functools import cache
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    Generic,
    NamedTuple,
    Self,
    TypeVar,
    cast,
    get_args,
    get_origin,
    get_type_hints,
)

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")

U8 = Annotated[int, ctypes.c_uint8]
U16 = Annotated[int, ctypes.c_uint16]
U32 = Annotated[int, ctypes.c_uint32]
I32 = Annotated[int, ctypes.c_int32]
Fixed = Annotated[int, ctypes.c_int64, "fixed"]  # set before the run, so compiled code need not read it again
Ref = Annotated[T, "reference"]  # a field that points at a struct kept elsewhere
Part = Annotated[T, "part"]  # the same, but set once by the host, so compiled code reads it only once

_CACHE_LINE = 64
_VECTOR_BYTES = 32
_HUGE_PAGE = 2 << 20


class Array(Generic[T]):
    """A pointer to elements, unchecked. `Annotated[Array[T], n]` keeps n of them inside the struct."""

    if TYPE_CHECKING:

        def __getitem__(self, index: int) -> T: ...
        def __setitem__(self, index: int, value: T) -> None: ...
        def __add__(self, offset: int) -> Self: ...


class Words:
    """Eight lanes of 32 bits in one vector register. Arithmetic wraps, and `>>` shifts zeros in."""

    if TYPE_CHECKING:

        def __add__(self, other: Self | int) -> Self: ...
        def __sub__(self, other: Self | int) -> Self: ...
        def __mul__(self, other: Self | int) -> Self: ...
        def __and__(self, other: Self | int) -> Self: ...
        def __or__(self, other: Self | int) -> Self: ...
        def __xor__(self, other: Self | int) -> Self: ...
        def __lshift__(self, other: Self | int) -> Self: ...
        def __rshift__(self, other: Self | int) -> Self: ...


class Bytes:
    """One byte for each of 32 lanes, in one vector register."""


class Field(NamedTuple):
    offset: int
    annotation: Any


def is_reference(annotation: Any) -> bool:
    return get_origin(annotation) is Annotated and get_args(annotation)[1] in ("reference", "part")


def is_part(annotation: Any) -> bool:
    return is_reference(annotation) and get_args(annotation)[1] == "part"


@cache
def c_type(annotation: Any) -> Any:
    """The ctypes type in which a value with this annotation is stored."""
    if get_origin(annotation) is Array or is_reference(annotation):
        return ctypes.c_void_p
    if get_origin(annotation) is Annotated:
        base, detail = get_args(annotation)[:2]
        return c_type(get_args(base)[0]) * int(detail) if get_origin(base) is Array else detail
    plain = {int: ctypes.c_int64, bool: ctypes.c_bool, Bytes: ctypes.c_uint8 * 32}
    return plain.get(annotation, annotation)


def _pointer_property(slot: str, annotation: Any) -> property:
    target = c_type(get_args(annotation)[0])

    def read(self: Any) -> Any:
        pointer = ctypes.cast(getattr(self, slot), ctypes.POINTER(target))
        return pointer[0] if is_reference(annotation) else pointer

    def write(self: Any, value: Any) -> None:
        setattr(self, slot, address_of(value))

    return property(read, write)


@cache
def _alignment(stored: Any) -> int:
    """Arrays of whole vectors start on a vector, so that no load of one straddles two host cache lines."""
    if issubclass(stored, ctypes.Array):
        return max(_alignment(stored._type_), 1 if ctypes.sizeof(stored) % _VECTOR_BYTES else _VECTOR_BYTES)
    return getattr(stored, "_vector_alignment", 0) or ctypes.alignment(stored)


def _padded(fields: list[tuple[str, Any]], alignment: int) -> Iterator[tuple[str, Any]]:
    """The fields, with the gaps that ctypes would not leave by itself."""
    end = 0
    for name, stored in fields:
        gap = -end % _alignment(stored)
        if gap >= ctypes.alignment(stored):
            yield f"_before_{name}", ctypes.c_uint8 * gap
        yield name, stored
        end += gap + ctypes.sizeof(stored)
    if alignment >= _VECTOR_BYTES:
        yield "_after", ctypes.c_uint8 * (-end % alignment)


if TYPE_CHECKING:

    class Struct:
        layout: dict[str, Field]

else:

    class _StructType(type(ctypes.Structure)):
        def __init__(cls, *arguments: Any) -> None:
            super().__init__(*arguments)
            annotations = get_type_hints(cls, include_extras=True)
            if not annotations:
                return
            c_types = {name: c_type(annotation) for name, annotation in annotations.items()}
            slots = {name: f"_{name}" if c_types[name] is ctypes.c_void_p else name for name in c_types}
            fields = [(slots[name], stored) for name, stored in c_types.items()]
            cls._vector_alignment = max(cls._least_alignment, *(_alignment(stored) for _, stored in fields))
            cls._fields_ = list(_padded(fields, cls._vector_alignment))
            cls.layout = {name: Field(getattr(cls, slots[name]).offset, annotations[name]) for name in slots}
            for name, slot in slots.items():
                if slot != name:
                    setattr(cls, name, _pointer_property(slot, annotations[name]))

    class Struct(ctypes.Structure, metaclass=_StructType):
        """Base of the engine's structs. An `int` field has 64 bits."""

        _least_alignment = 1


class LineStruct(Struct):
    """A struct that starts a line of the host's cache, so that its first fields come in together."""

    _least_alignment = _CACHE_LINE


def address_of(value: Any) -> int:
    """The host address of a struct, or of an array's first element."""
    return ctypes.addressof(value.contents if isinstance(value, ctypes._Pointer) else value)


def from_element(array: Array[T], index: int) -> Array[T]:
    """What compiled code writes as `array + index`."""
    pointer = cast(Any, array)
    return cast(
        Array[T], ctypes.cast(address_of(pointer) + index * ctypes.sizeof(pointer._type_), type(pointer))
    )


def as_numpy(array: Any, dtype: Any, count: int) -> NDArray[Any]:
    """A writable view of engine memory, valid for as long as its arena lives."""
    size = count * np.dtype(dtype).itemsize
    return np.frombuffer((ctypes.c_uint8 * size).from_address(address_of(array)), dtype)


class Arena:
    """Owns the zeroed memory that structs point at, so that it lives as long as the machine does."""

    def __init__(self) -> None:
        self._blocks: list[NDArray[np.uint8]] = []
        self._spare = np.zeros(0, np.uint8)

    def _take(self, size: int) -> NDArray[np.uint8]:
        """Small arrays share blocks large enough for huge pages: a big machine outgrows the host's TLB."""
        size += -size % _CACHE_LINE
        if size > _HUGE_PAGE // 8:
            return self._new_block(size, _CACHE_LINE)
        if size > len(self._spare):
            self._spare = self._new_block(2 * _HUGE_PAGE, _HUGE_PAGE)
        taken, self._spare = self._spare[:size], self._spare[size:]
        return taken

    def _new_block(self, size: int, alignment: int) -> NDArray[np.uint8]:
        block = np.zeros(size + alignment, np.uint8)
        self._blocks.append(block)
        return block[-block.ctypes.data % alignment :][:size]

    def array(self, element: type[T], count: int) -> Array[T]:
        stored = c_type(cast(Any, element)) * count
        array: Array[T] = stored.from_buffer(self._take(ctypes.sizeof(stored)))
        return array

    def new(self, struct: type[T]) -> T:
        return self.array(struct, 1)[0]
