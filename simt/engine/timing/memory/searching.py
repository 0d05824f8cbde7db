"""Searches a short array, such as the tags of a set, eight words at a time."""

from simt.engine.native.compiler import inlined
from simt.engine.native.layout import U32, Array
from simt.engine.native.scalars import choose, lowest_bit
from simt.engine.native.vectors import equal, load, splat
from simt.engine.state.memory import VECTOR_LANES


@inlined
def find_word(words: Array[U32], count: int, wanted: int) -> int:
    """The first place that holds `wanted`; `count` if none does. The array must have a vector to spare."""
    place = count
    for first in range(0, count, VECTOR_LANES):
        found = equal(load(words + first), splat(wanted))
        place = min(place, choose(found != 0, first + lowest_bit(found), count))
    return place
