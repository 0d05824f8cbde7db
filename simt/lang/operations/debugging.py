"""Tiles dumped from inside a kernel, and stages named for the profile."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from simt.lang.frontend.builder import DumpOptions, Trip, builder, primitive
from simt.lang.frontend.numbers import is_number, value_of
from simt.lang.frontend.selections import Selection, describe, fixed_shape
from simt.lang.frontend.tiles import Tile, View, check_same_in_all_threads
from simt.lang.ir.arithmetic import apply, both
from simt.lang.ir.buffers import DTYPE_OF_KIND, I32, Buffer, BufferRole
from simt.lang.ir.integers import assumed, bit_and
from simt.lang.ir.kernel import Dump
from simt.lang.ir.statements import Assign, Declare, Label, Spot, While
from simt.lang.ir.values import Index, Operator, Spread, Value, linear
from simt.launch.parameters import Parameter
from simt.launch.tile_spec import check_tile_name
from simt.support.errors import SimtError
from simt.target.addresses import DEBUG_BASE, DEBUG_VECTORS_BASE, SLOT_BYTES, WINDOW_SLOTS

PARAMETERS = (
    Parameter("dumps", bool, True),
    Parameter("dump_block", int, 0),
    Parameter("dump_iterations", str, "first,last"),
    Parameter("stages", bool, True),
)
_WINDOWS = {2: DEBUG_BASE, 1: DEBUG_VECTORS_BASE}  # by the number of axes


def dump_options(params: Mapping[str, Any]) -> DumpOptions:
    words = [word.strip() for word in params["dump_iterations"].split(",")]
    if not all(re.fullmatch(r"first|last|0|[1-9][0-9]{0,8}", word) for word in words):
        cause = f"dump_iterations cannot be {params['dump_iterations']!r}"
        raise SimtError(cause, cure="list first, last or numbers from 0, as in dump_iterations=0,3,last")
    return DumpOptions(params["dumps"], params["dump_block"], tuple(dict.fromkeys(words)), params["stages"])


@contextmanager
def _labelled(name: str) -> Iterator[None]:
    out = builder()
    out.add(Label("stage", name, place=out.place))
    yield
    out.add(Label("stage_end", name, place=out.place))


@primitive
@contextmanager
def stage(name: str) -> Iterator[None]:
    """`with stage("name")` names a region of the kernel for the profile. It costs no instruction."""
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,59}", name):
        raise SimtError(f"{name!r} cannot name a stage", cure="use a letter, then letters, digits and '_'")
    if builder().options.stages:
        with _labelled(name):
            yield
    else:
        yield


@primitive
def debug_tile(name: str, tile: object, *, trip: object = None) -> None:
    """Keep a tile or a vector for the run to show, in the chosen block and iterations.

    In a software pipeline, `trip=(i, n)` says that it belongs to trip i of n, whichever the loop is in.
    """
    out = builder()
    if trip is not None:
        if not isinstance(trip, tuple) or len(trip) != 2 or not all(map(is_number, trip)):
            raise SimtError(f"trip cannot be {describe(trip)}", cure="give (its number, the count of trips)")
        at, count = map(value_of, trip)
        check_same_in_all_threads(at, count)
        own = Trip(lambda number: apply(Operator.EQ, at, number), lambda: apply(Operator.EQ, at, count - 1))
        with out.setting(trips=[*out.trips[:-1], own]):
            return debug_tile(name, tile)
    check_tile_name(name)
    if not isinstance(tile, Tile) or len(fixed_shape(tile)) > 2:
        raise SimtError(f"debug_tile cannot take {describe(tile)}", cure="give a tile of one or two axes")
    out.require_together("debug_tile")
    out.dump_names.add(name)
    if not out.options.dumps:
        return
    dump = _declare(name, tile)
    here = apply(Operator.EQ, out.block.slot, 0)
    if out.block_number is not None:
        here = apply(Operator.EQ, out.block_number, out.options.block)
    chosen = out.let(
        linear(*((both(here, _is_now(each)), 1 << i) for i, each in enumerate(dump.iterations))), "slots"
    )
    if chosen == 0:
        return
    with out.only_if(apply(Operator.NE, chosen, 0)):
        out.barrier()  # so that the stage holds the dump's own time, and no waiting for earlier work
        with _labelled("debug_dump"):
            _fill_slots(dump, tile, chosen)


def _fill_slots(dump: Dump, tile: Tile, chosen: Value) -> None:
    out, count = builder(), len(dump.iterations)
    counter = out.variable("slot", "i32", Spread.BLOCK)
    slot = assumed(counter, 0, count - 1)
    with out.aside() as body:
        with out.only_if(apply(Operator.NE, bit_and(apply(Operator.RSHIFT, chosen, slot), 1), 0)):
            _slot_view(dump, slot)[...] = tile
            out.barrier()
        out.add(Assign(((counter, counter + 1),), place=out.place))
    out.add(Declare(counter, 0, place=out.place))
    out.add(While((), apply(Operator.LT, counter, count), tuple(body), Spread.BLOCK, place=out.place))


def _is_now(iteration: str | None) -> Value:
    """A number counts the innermost loop's trips, during the first trip of those around it."""
    trips = builder().trips
    if iteration == "last":
        conditions = [trip.may_be_last() for trip in trips]
    else:
        number = 0 if iteration in (None, "first") else int(iteration or 0)
        conditions = [trip.is_number(number if trip is trips[-1] else 0) for trip in trips]
    return both(*conditions)


def _slot_view(dump: Dump, slot: Value) -> View:
    def locate(index: Index) -> Spot:
        return Spot((slot, index[0] * dump.shape[1] + index[1] if len(index) == 2 else index[0]), True)

    return View(dump.buffer, Selection(dump.shape, (None, 1)[-len(dump.shape) :], locate))


def _declare(name: str, tile: Tile) -> Dump:
    out, shape, dtype = builder(), fixed_shape(tile), I32 if tile.kind == "bool" else DTYPE_OF_KIND[tile.kind]
    dumps = out.progress.dumps
    iterations = out.options.iterations if out.trips else (None,)
    if earlier := dumps.get(name):
        if (earlier.shape, earlier.buffer.dtype, earlier.iterations) != (shape, dtype, iterations):
            raise SimtError(f"'{name}' already names another debug tile", cure="choose another name")
        return earlier
    window = _WINDOWS[len(shape)]
    used = sum(len(each.iterations) for each in dumps.values() if len(each.shape) == len(shape))
    if used + len(iterations) > WINDOW_SLOTS or math.prod(shape) * dtype.size > SLOT_BYTES:
        raise SimtError(
            f"'{name}' overflows the window at {window:#x}, which holds {WINDOW_SLOTS} dumps of up to 16 MiB",
            cure="choose fewer dump_iterations, or dump fewer or smaller tiles",
        )
    slots, address = (len(iterations), SLOT_BYTES // dtype.size), window + used * SLOT_BYTES
    buffer = Buffer(f"dump {name}", dtype, slots, BufferRole.DUMP, out.place, address)
    dumps[name] = Dump(buffer, shape, iterations)
    return dumps[name]
