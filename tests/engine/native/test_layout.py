import ctypes
from typing import Annotated

from simt.engine.native.layout import U8, U32, Arena, Array, Bytes, Struct, address_of


class Plain(Struct):
    flag: bool
    count: int
    few: Annotated[Array[U8], 3]


class Lanes(Struct):
    flag: bool
    words: Annotated[Array[U32], 8]
    last: U8


class Outer(Struct):
    count: U32
    lanes: Lanes
    flag: bool
    banks: Bytes


def offsets(struct):
    return [field.offset for field in struct.layout.values()]


def test_a_struct_without_vectors_is_laid_out_as_in_c():
    assert (offsets(Plain), ctypes.sizeof(Plain)) == ([0, 8, 16], 24)


def test_vectors_start_on_multiples_of_32_bytes_however_they_are_nested():
    assert (offsets(Lanes), ctypes.sizeof(Lanes)) == ([0, 32, 64], 96)
    assert (offsets(Outer), ctypes.sizeof(Outer)) == ([0, 32, 128, 160], 192)
    arena = Arena()
    arena.new(Plain)
    assert address_of(arena.array(Outer, 2)[1].lanes.words) % 32 == 0
