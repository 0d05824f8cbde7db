"""Tiles dumped from inside a kernel, and stages named for the profile."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from typing import Any

from simt.lang._memory import Buffer, f32, i32
from simt.lang._scalar import Spread, Value, apply, integer, is_number, linear
from simt.lang._tiles import Selection, Tile, View, check_same_in_all_threads, describe, fixed_shape
from simt.lang._writer import Trip, writer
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


@dataclass(frozen=True)
class DumpOptions:
    dumps: bool
    block: int
    iterations: tuple[str, ...]
    stages: bool

    @classmethod
    def of(cls, params: Mapping[str, Any]) -> "DumpOptions":
        words = [word.strip() for word in params["dump_iterations"].split(",")]
        if not all(re.fullmatch(r"first|last|0|[1-9][0-9]{0,8}", word) for word in words):
            cause = f"dump_iterations cannot be {params['dump_iterations']!r}"
            raise SimtError(cause, cure="list first, last or numbers from 0, as in dump_iterations=0,3,last")
        return cls(params["dumps"], params["dump_block"], tuple(dict.fromkeys(words)), params["stages"])


@dataclass(frozen=True)
class Dump:
    """A named tile, with one slot for each chosen iteration, or a single one outside any loop."""

    buffer: Buffer  # slots x elements
    shape: tuple[int, ...]
    iterations: tuple[str | None, ...]


@contextmanager
def _labelled(name: str) -> Iterator[None]:
    writer().emit(f"SIMT_STAGE_START({name});")
    yield
    writer().emit(f"SIMT_STAGE_END({name});")


@contextmanager
def stage(name: str) -> Iterator[None]:
    """`with stage("name")` names a region of the kernel for the profile. It costs no instruction."""
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,59}", name):
        raise SimtError(f"{name!r} cannot name a stage", cure="use a letter, then letters, digits and '_'")
    if writer().options.stages:
        with _labelled(name):
            yield
    else:
        yield


def debug_tile(name: str, tile: Any, *, trip: Any = None) -> None:
    """Keep a tile or a vector for the run to show, in the chosen block and iterations.

    In a software pipeline, `trip=(i, n)` says that it belongs to trip i of n, whichever the loop is in.
    """
    out = writer()
    if trip is not None:
        if not isinstance(trip, tuple) or len(trip) != 2 or not all(map(is_number, trip)):
            raise SimtError(f"trip cannot be {describe(trip)}", cure="give (its number, the count of trips)")
        check_same_in_all_threads(*trip)
        own = Trip(lambda number: apply("eq", trip[0], number), lambda: apply("eq", trip[0], trip[1] - 1))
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
    here = True if out.block_number is None else apply("eq", out.block_number, out.options.block)
    if out.block_number is None and out.block_slots > 1:
        here = apply("eq", integer("place", Spread.BLOCK, 0, out.block_slots - 1), 0)
    chosen = linear(*((apply("and_", here, _is_now(each)), 1 << i) for i, each in enumerate(dump.iterations)))
    chosen = out.let(chosen, "slots")
    if isinstance(chosen, int) and not chosen:
        return
    before, slot_name = out.state.copy(), out.name("slot")
    slot = integer(slot_name, Spread.BLOCK, 0, len(dump.iterations) - 1)
    with out.only_if(apply("ne", chosen, 0)):
        out.barrier()  # so that the stage holds the dump's own time, and no waiting for earlier work
        with _labelled("debug_dump"):
            out.emit("#pragma nounroll")
            loop = f"for (int {slot_name} = 0; {slot_name} < {len(dump.iterations)}; {slot_name}++) {{"
            with out.nested(loop), out.only_if(apply("ne", apply("rshift", chosen, slot) & 1, 0)):
                _slot_view(dump, slot)[...] = tile
                out.barrier()
    out.state.pending, out.state.in_groups = before.pending, before.in_groups


def _is_now(iteration: str | None) -> Value:
    """A number counts the innermost loop's trips, during the first trip of those around it."""
    trips = writer().trips
    if iteration == "last":
        conditions = [trip.may_be_last() for trip in trips]
    else:
        number = 0 if iteration in (None, "first") else int(iteration or 0)
        conditions = [trip.is_number(number if trip is trips[-1] else 0) for trip in trips]
    return reduce(lambda a, b: apply("and_", a, b), conditions, True)


def _slot_view(dump: Dump, slot: Value) -> View:
    def locate(index: tuple[Any, ...]) -> tuple[tuple[Any, ...], Value]:
        return (slot, index[0] * dump.shape[1] + index[1] if len(index) == 2 else index[0]), True

    return View(dump.buffer, Selection(dump.shape, (None, 1)[-len(dump.shape) :], locate))


def _declare(name: str, tile: Tile) -> Dump:
    out, dtype = writer(), f32 if tile.kind == "f32" else i32
    dumps = out.state.dumps
    iterations = out.options.iterations if out.trips else (None,)
    if earlier := dumps.get(name):
        if (earlier.shape, earlier.buffer.dtype, earlier.iterations) != (tile.shape, dtype, iterations):
            raise SimtError(f"'{name}' already names another debug tile", cure="choose another name")
        return earlier
    window = _WINDOWS[len(tile.shape)]
    used = sum(len(each.iterations) for each in dumps.values() if len(each.shape) == len(tile.shape))
    if (
        used + len(iterations) > WINDOW_SLOTS
        or len(tile) * tile.shape[-1] ** (len(tile.shape) - 1) * 4 > SLOT_BYTES
    ):
        raise SimtError(
            f"'{name}' overflows the window at {window:#x}, which holds {WINDOW_SLOTS} dumps of up to 16 MiB",
            cure="choose fewer dump_iterations, or dump fewer or smaller tiles",
        )
    shape, address = (len(iterations), SLOT_BYTES // 4), window + used * SLOT_BYTES
    buffer = Buffer(f"dump {name}", out.name(f"dump {name}"), dtype, shape, address, out.user_place)
    dumps[name] = Dump(buffer, tile.shape, iterations)
    return dumps[name]
