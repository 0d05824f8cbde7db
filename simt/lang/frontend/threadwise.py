"""Operations that single threads carry out, but that are ordered as a tile operation is."""

from collections.abc import Callable, Sequence
from math import prod

from simt.lang.frontend.builder import builder
from simt.lang.frontend.control import LOOPING, Scope
from simt.lang.frontend.ranges import Range, counted
from simt.lang.frontend.selections import fixed_shape
from simt.lang.frontend.tiles import Expression, Tile
from simt.lang.ir.integers import floor_divide, modulo
from simt.lang.ir.values import Index, Value, linear


def share_out(count: int, body: Callable[[Value], None]) -> None:
    """Run `body` once for each number below `count`. All threads then see what it stored."""
    out = builder()
    counted(Scope({LOOPING: True}), Range(out.thread, count, out.threads), "item", body)
    out.barrier()


def unravelled(number: Value, shape: Sequence[int]) -> Index:
    return tuple(
        modulo(floor_divide(number, prod(shape[axis + 1 :])), size) for axis, size in enumerate(shape)
    )


def ravelled(index: Index, shape: Sequence[int]) -> Value:
    return linear(*((at, prod(shape[axis + 1 :])) for axis, at in enumerate(index)))


def reshaped(tile: Tile, shape: tuple[int, ...]) -> Tile:
    own = fixed_shape(tile)
    return Expression(
        shape, tile.kind, lambda index: tile.at(unravelled(ravelled(index, shape), own)), (tile,)
    )
