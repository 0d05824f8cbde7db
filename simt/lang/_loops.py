"""The statements that repeat or share out their body: for, while, the loop over blocks, and warp groups."""

import ast
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from simt.lang._control import CALLED, LOOPING, RUNNING, Loop, branch
from simt.lang._expressions import constant_items, truth
from simt.lang._scalar import (
    Scalar,
    Spread,
    Value,
    apply,
    bare,
    bits_of,
    bounds,
    integer,
    is_number,
    kind_of,
    scalar,
    spread_of,
)
from simt.lang._thread_ops import Grid, warp_id
from simt.lang._writer import BY_THREAD, Access, Group, Trip, writer
from simt.support.errors import SimtError

if TYPE_CHECKING:
    from simt.lang._interpreter import Interpreter


@dataclass(frozen=True)
class Range:
    start: Any
    stop: Any
    step: Any = 1

    @classmethod
    def of(cls, *values: Any) -> "Range":
        if not all(is_number(value) and kind_of(value) != "f32" for value in values):
            raise SimtError("range() takes integers", cure="use // to divide, or convert with i32(x)")
        values = tuple(writer().let(value + 0, "bound") for value in values)
        result = cls(0, *values) if len(values) == 1 else cls(*values)
        if not isinstance(result.step, Scalar) and result.step == 0:
            raise SimtError("the step of a range cannot be 0", cure="give another step")
        return result

    def has_not_passed(self, value: Value) -> Any:
        rises, falls = apply("gt", self.step, 0), apply("lt", self.step, 0)
        below, above = apply("lt", value, self.stop), apply("gt", value, self.stop)
        return apply("or_", apply("and_", rises, below), apply("and_", falls, above))

    def counter(self, name: str) -> Any:
        """The loop's variable, with what is known of it inside the body."""
        (first_low, first_high), (stop_low, stop_high) = bounds(self.start), bounds(self.stop)
        low, high = min(first_low, stop_low + 1), max(first_high, stop_high - 1)
        if bounds(self.step)[0] > 0:
            low, high = first_low, stop_high - 1
            if first_low == first_high and isinstance(self.step, int):
                high -= (high - low) % self.step
        steps = bits_of(self.start) | bits_of(self.step)
        return integer(name, spread_of(self.start, self.step), low, max(low, high), -(steps & -steps))


def run_loop(frame: "Interpreter", node: ast.For | ast.While) -> None:
    if isinstance(node, ast.While):
        _while(frame, node)
    elif isinstance(iterable := frame.value(node.iter), Grid):
        _blocks(frame, node, iterable)
    elif isinstance(iterable, range | Range):
        _range(frame, node, Range(iterable.start, iterable.stop, iterable.step))
    else:
        _unrolled(frame, node, list(constant_items(iterable)))
    frame.variables[RUNNING] = frame.variables[LOOPING] = frame.variables[CALLED]


def _trip(frame: "Interpreter", node: ast.For | ast.While, trips: list[Trip]) -> None:
    frame.variables |= {RUNNING: True, LOOPING: True}
    frame.run_time_loops += 1
    try:
        with writer().setting(trips=trips):
            frame.run(node.body)
    finally:
        frame.run_time_loops -= 1
    frame.variables[RUNNING] = True


def _unrolled(frame: "Interpreter", node: ast.For, items: list[Any]) -> None:
    out = writer()
    for number, item in enumerate(items):

        def trip(number: int = number, item: Any = item) -> None:
            frame.variables[RUNNING] = True
            frame.bind(node.target, item)
            here = Trip(lambda wanted: wanted == number, lambda: number == len(items) - 1)
            with out.setting(trips=[*out.trips, here]):
                frame.run(node.body)

        if isinstance(looping := frame.variables[LOOPING], Scalar):
            frame.when(looping, LOOPING, trip)
        elif looping:
            trip()


def _counted(frame: "Interpreter", span: Range, hint: str, body: Callable[[Any], None]) -> None:
    out = writer()
    if span.has_not_passed(span.start) is False:
        return
    name = out.name(hint)
    anywhere = scalar(name, "i32", spread_of(span.start, span.step))
    Loop(frame).write(
        f"for (int {name} = {bare(span.start)}; {{}}; {name} += {bare(span.step)})",
        lambda: apply("and_", frame.variables[LOOPING], span.has_not_passed(anywhere)),
        lambda: body(span.counter(name)),
    )


def _range(frame: "Interpreter", node: ast.For, span: Range) -> None:
    may_break = any(isinstance(each, ast.Break) for each in ast.walk(node))

    def body(counter: Any) -> None:
        frame.bind(node.target, counter)
        here = Trip(
            lambda number: apply("eq", counter, span.start + span.step * number),
            lambda: may_break or apply("invert", span.has_not_passed(counter + span.step)),
        )
        _trip(frame, node, [*writer().trips, here])

    _counted(frame, span, ast.unparse(node.target), body)


def _while(frame: "Interpreter", node: ast.While) -> None:
    out = writer()
    name = out.name("trip")
    here = Trip(lambda number: apply("eq", scalar(name, "i32", Spread.BLOCK), number), lambda: True)

    def test() -> Any:
        looping = frame.variables[LOOPING]
        return frame.choose(looping, lambda: truth(frame.value(node.test)), lambda: False)

    Loop(frame).write(
        f"for (int {name} = 0; {{}}; {name}++)", test, lambda: _trip(frame, node, [*out.trips, here])
    )


def _blocks(frame: "Interpreter", node: ast.For, grid: Grid) -> None:
    out, count = writer(), math.prod(grid.sizes)
    out.require_together("a loop over blocks")
    if out.block_number is not None:
        raise SimtError("loops over blocks do not nest", cure="give one loop several sizes: blocks(m, n)")
    out.block_count = max(out.block_count, count)

    def body(number: Any) -> None:
        strides = [math.prod(grid.sizes[axis + 1 :]) for axis in range(len(grid.sizes))]
        ids = [number // stride % size for stride, size in zip(strides, grid.sizes, strict=True)]
        frame.bind(node.target, ids if len(ids) > 1 or isinstance(node.target, ast.Tuple) else ids[0])
        out.mark_for_sanitizer("enter", count)
        with out.setting(block_number=number):
            _trip(frame, node, [])
        out.mark_for_sanitizer("leave", count)
        if frame.variables[LOOPING] is not True:
            raise SimtError("a block cannot `break`: blocks have no order", cure="leave it with `continue`")
        # The next block takes over this one's shared memory, but owes nothing to its global stores.
        state, in_shared = out.state, {buffer.variable for buffer in out.state.shared}
        stores.update(each for each in state.pending if each.array not in in_shared)
        state.pending -= stores
        left = state.pending | state.in_groups if out.group is out.block else state.pending
        if any(
            each.array in in_shared and (each.owner == BY_THREAD or each in state.in_groups) for each in left
        ):
            out.barrier()

    stores: set[Access] = set()
    place = integer("place", Spread.BLOCK, 0, out.block_slots - 1)
    _counted(frame, Range(place, count, out.block_slots), "block", body)
    out.state.pending |= stores


def run_group(frame: "Interpreter", group: Group, body: Callable[[], None]) -> None:
    """A group starts after all that the whole block did before it, but does not wait for other groups."""
    out = writer()
    out.require_together("a warp group")
    if group is out.block:
        return body()
    if out.state.pending:
        out.barrier()

    def inside() -> None:
        earlier = {each for each in out.state.in_groups if each.owner == group}
        out.state.pending = frozenset(each._replace(owner=None) for each in earlier)
        with out.setting(group=group, spread=Spread.BLOCK):
            body()
        out.state.in_groups |= {each._replace(owner=group) for each in out.state.pending | touched}
        out.state.pending = frozenset()

    warp = warp_id()
    member = apply("and_", apply("ge", warp, group.first), apply("lt", warp, group.first + group.warps))
    touched: set[Access] = set()
    with out.setting(group_accesses=touched):
        return branch(frame, member, inside, lambda: None)
