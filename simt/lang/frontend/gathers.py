"""Indexing by tiles of integers, as NumPy does by arrays. An index outside the array selects nothing."""

from dataclasses import dataclass
from functools import partial
from math import prod

import numpy as np

from simt.lang.frontend.builder import builder
from simt.lang.frontend.control import Scope, branch
from simt.lang.frontend.folds import reduce_rows
from simt.lang.frontend.numbers import Number, at_run_time, is_number
from simt.lang.frontend.selections import Selection, describe, fixed_shape, select_from, shape_text
from simt.lang.frontend.threadwise import ravelled, reshaped, share_out, unravelled
from simt.lang.frontend.tiles import (
    Expression,
    Tile,
    View,
    as_shape,
    check_fresh,
    check_same_in_all_threads,
    stored,
)
from simt.lang.ir.arithmetic import apply, both, convert, select
from simt.lang.ir.statements import Spot
from simt.lang.ir.values import INT_MAX, Index, Operator, Value, bounds, plain
from simt.support.errors import SimtError


@dataclass(frozen=True)
class _Picking:
    """The `picks` index these `axes` of `base`. Their shape stands at `position` in the result's."""

    base: Tile
    axes: list[int]
    picks: list[Tile]
    position: int

    @property
    def picks_shape(self) -> tuple[int, ...]:
        return fixed_shape(self.picks[0])

    @property
    def shape(self) -> tuple[Value, ...]:
        rest = [size for axis, size in enumerate(self.base.shape) if axis not in self.axes]
        return (*rest[: self.position], *self.picks_shape, *rest[self.position :])

    def split(self, index: Index) -> tuple[Index, Index]:
        """Into the index of a pick, and that along the other axes."""
        end = self.position + len(self.picks_shape)
        return index[self.position : end], (*index[: self.position], *index[end:])

    def picked(self, index: Index) -> Spot:
        chosen = tuple(plain(pick.at(index)) for pick in self.picks)
        tests = (
            both(apply(Operator.GE, at, 0), apply(Operator.LT, at, self.base.shape[axis]))
            for at, axis in zip(chosen, self.axes, strict=True)
        )
        return Spot(chosen, both(*tests))

    def joined(self, chosen: Index, rest: Index) -> Index:
        index = list(rest)
        for axis, at in zip(self.axes, chosen, strict=True):
            index.insert(axis, at)
        return tuple(index)


def _picking(tile: Tile, key: object) -> _Picking | None:
    keys = list(key) if isinstance(key, tuple) else [key]
    picks = [each for each in keys if isinstance(each, Tile)]
    if not picks:
        return None
    if wrong := next((each.kind for each in picks if each.kind in ("bool", "f32")), None):
        cure = "index with integers, such as i32(t); for a mask, use where(mask, a, b)"
        raise SimtError(f"a tile of {wrong} cannot be an index", cure=cure)
    base = tile.rearranged(
        select_from(tile.shape, tuple(slice(None) if isinstance(each, Tile) else each for each in keys))
    )
    if isinstance(base, View):
        check_same_in_all_threads(*base.selection.locate((0,) * len(base.shape)).index)
    hidden = len(base.shape) - sum(each is not ... and not is_number(each) for each in keys)
    widths = [hidden if each is ... else int(not is_number(each)) for each in keys]
    axes = [sum(widths[:at]) for at, each in enumerate(keys) if isinstance(each, Tile)]
    # NumPy puts the picks' axes first if anything stands between them, and counts an integer as a pick.
    places = [at for at, each in enumerate(keys) if isinstance(each, Tile) or is_number(each)]
    position = axes[0] if places[-1] - places[0] < len(places) else 0
    shape = np.broadcast_shapes(*map(fixed_shape, picks))
    return _Picking(
        base, axes, [as_shape(stored(each) if each.fold else each, shape) for each in picks], position
    )


def read(tile: Tile, key: object) -> Tile | Number:
    """`tile[key]`."""
    if (picking := _picking(tile, key)) is None:
        return tile[key]
    base = picking.base

    def element(index: Index) -> Value:
        own, rest = picking.split(index)
        spot = picking.picked(own)
        if isinstance(base, View):
            one = Spot(picking.joined(spot.index, rest), spot.inside)
            return base.rearranged(Selection((), (), lambda _: one)).at(())
        safe = tuple(select(spot.inside, at, 0) for at in spot.index)
        return select(spot.inside, base.at(picking.joined(safe, rest)), convert(0, base.kind))

    return Expression(picking.shape, base.kind, element, (base, *picking.picks))


def _last_targets(picking: _Picking, extents: list[int]) -> tuple[View, View]:
    """Each pick's target, which is -1 outside the array, and the number of the last pick with that target."""

    def target(index: Index) -> Value:
        spot = picking.picked(index)
        return select(spot.inside, ravelled(spot.index, extents), -1)

    count = prod(picking.picks_shape)
    targets = stored(
        reshaped(Expression(picking.picks_shape, "i32", target, picking.picks), (count,)), "targets"
    )

    def rival(index: Index) -> Value:
        return select(apply(Operator.EQ, targets.at(index[:1]), targets.at(index[1:])), index[1], -1)

    return targets, reduce_rows(Expression((count, count), "i32", rival, (targets,)), "last", Operator.MAX)


def write(tile: Tile, key: object, value: object) -> None:
    """`tile[key] = value`. Of several picks of one element only the last stores, so there is no race."""
    if (picking := _picking(tile, key)) is None or not isinstance(base := picking.base, View):
        tile[key] = value
        return
    out, shape = builder(), fixed_shape(Expression(picking.shape, base.kind, lambda _: 0))
    out.require_together("a scatter")
    if len(shape) > 2:
        cause = f"a scatter has one or two axes, not {shape_text(shape)}"
        raise SimtError(cause, cure="index the other axes, in a loop if need be")
    if not isinstance(value, Tile) and not is_number(value):
        raise SimtError(f"a tile cannot take {describe(value)}", cure="assign a tile or a number")
    if isinstance(value, Tile) and (value.fold or base.buffer.storage in value.versions()):
        value = stored(value)
    source, extents = as_shape(value, shape), [max(bounds(base.shape[axis])[1], 1) for axis in picking.axes]
    if prod(extents) > INT_MAX:
        raise SimtError("this scatter's axes may have any length", cure="slice them with constant lengths")
    check_fresh(source)
    targets, last = _last_targets(picking, extents)

    def store(index: Index, target: Value) -> None:
        spot = picking.joined(unravelled(target, extents), picking.split(index)[1])
        base[tuple(map(at_run_time, spot))] = source.at(index)

    def element(number: Value) -> None:
        index = unravelled(number, shape)
        pick = ravelled(picking.split(index)[0], picking.picks_shape)
        target = targets.at((pick,))
        wins = both(apply(Operator.GE, target, 0), apply(Operator.EQ, last.at((pick,)), pick))
        branch(Scope(), wins, partial(store, index, target), lambda: None)

    out.barrier()
    share_out(prod(shape), element)
