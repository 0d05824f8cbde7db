"""The statements that repeat or share out their body: for, while, the loop over blocks, and warp groups."""

import ast
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from simt.lang.frontend.builder import Trip, builder
from simt.lang.frontend.control import CALLED, LOOPING, RUNNING, Arm, Loop, Scope, as_run_time, branch
from simt.lang.frontend.expressions import Evaluator, truth
from simt.lang.frontend.iterators import OneShot, constant_items
from simt.lang.frontend.numbers import Number, at_run_time, value_of
from simt.lang.frontend.ranges import Range, counted
from simt.lang.ir.arithmetic import apply, both
from simt.lang.ir.integers import floor_divide
from simt.lang.ir.statements import Declare, Label, WarpGroup
from simt.lang.ir.values import (
    Operator,
    Scalar,
    Spread,
    Value,
)
from simt.support.errors import SimtError


@dataclass(frozen=True)
class Grid:
    sizes: tuple[int, ...]


def run_loop(frame: Evaluator, node: ast.For | ast.While) -> None:
    if isinstance(node, ast.While):
        _while(frame, node)
    elif isinstance(iterable := frame.value(node.iter), Grid):
        _blocks(frame, node, iterable)
    elif isinstance(iterable, range | Range):
        _range(frame, node, Range.of(iterable.start, iterable.stop, iterable.step))
    else:
        _unrolled(frame, node, iterable)
    frame.variables[RUNNING] = frame.variables[LOOPING] = frame.variables[CALLED]


def _trip(frame: Evaluator, node: ast.For | ast.While, trips: list[Trip]) -> None:
    frame.variables |= {RUNNING: True, LOOPING: True}
    frame.run_time_loops += 1
    try:
        with builder().setting(trips=trips):
            frame.run(node.body)
    finally:
        frame.run_time_loops -= 1
    frame.variables[RUNNING] = True


def _lists_in(node: ast.expr, *, is_reversed: bool = False) -> Iterator[tuple[str, bool]]:
    """The names whose items a loop over `node` takes as it goes."""
    if isinstance(node, ast.Name):
        yield node.id, is_reversed
    elif isinstance(node, ast.Call) and (name := ast.unparse(node.func)) in ("zip", "enumerate", "reversed"):
        for each in node.args:
            yield from _lists_in(each, is_reversed=name == "reversed")


def _changed_in_place(node: ast.For) -> set[str]:
    targets: list[ast.expr] = [each.target for each in ast.walk(node) if isinstance(each, ast.AugAssign)]
    targets += [
        each.value
        for each in ast.walk(node)
        if isinstance(each, ast.Subscript) and isinstance(each.ctx, ast.Store)
    ]
    return {each.id for each in targets if isinstance(each, ast.Name)}


def _unrolled(frame: Evaluator, node: ast.For, iterable: object) -> None:
    out, changed = builder(), _changed_in_place(node)
    watched = {key: frame.variables.get(key[0]) for key in _lists_in(node.iter) if key[0] in changed}
    # A generator's items may depend on what earlier trips have done.
    is_lazy = isinstance(iterable, OneShot) and iterable.is_generator
    items = None if is_lazy else list(constant_items(iterable))
    for number, item in enumerate(constant_items(iterable) if items is None else items):
        for (name, is_reversed), old in watched.items():
            now, at = frame.variables.get(name), ~number if is_reversed else number
            if (
                isinstance(old, list)
                and isinstance(now, list)
                and (len(now) != len(old) or now[at] is not old[at])
            ):
                cause = f"the loop changes an item of `{name}` that it has yet to reach"
                raise SimtError(cause, cure=f"loop over unrolled(len({name})), and index the list")

        def trip(number: int = number, item: object = item) -> None:
            frame.variables[RUNNING] = True
            frame.bind(node.target, item)
            here = Trip(lambda wanted: wanted == number, lambda: items is None or number == len(items) - 1)
            with out.setting(trips=[*out.trips, here]):
                frame.run(node.body)

        if isinstance(looping := frame.variables[LOOPING], Scalar):
            frame.when(looping, LOOPING, trip)
        else:
            trip()
        if frame.variables[LOOPING] is False:
            break
    if isinstance(iterable, OneShot) and frame.variables[LOOPING] is not True:
        iterable.abandon()


def _range(frame: Evaluator, node: ast.For, span: Range) -> None:
    may_break = any(isinstance(each, ast.Break) for each in ast.walk(node))

    def body(counter: Value) -> None:
        frame.bind(node.target, at_run_time(counter))
        here = Trip(
            lambda number: apply(Operator.EQ, counter, span.start + span.step * number),
            lambda: may_break or apply(Operator.INVERT, span.has_not_passed(span.after(counter))),
        )
        _trip(frame, node, [*builder().trips, here])

    if span.has_not_passed(span.start) is not False:
        return counted(frame, span, ast.unparse(node.target), body)
    # What the loop would set is a run-time value, as it would be after any other count of trips.
    stored = {
        each.id for each in ast.walk(node) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)
    }
    frame.variables |= {name: as_run_time(frame.variables[name]) for name in stored & frame.variables.keys()}
    return None


def _while(frame: Evaluator, node: ast.While) -> None:
    out = builder()
    counter = out.variable("trip", "i32", Spread.BLOCK)
    here = Trip(lambda number: apply(Operator.EQ, counter, number), lambda: True)

    def test() -> Value:
        holds = frame.choose(frame.variables[LOOPING], lambda: truth(frame.value(node.test)), lambda: False)
        return value_of(holds)

    out.add(Declare(counter, 0, place=out.place))
    Loop(frame).make(test, lambda: _trip(frame, node, [*out.trips, here]), [(counter, counter + 1)])


def _blocks(frame: Evaluator, node: ast.For, grid: Grid) -> None:
    def body(number: Value, ids: list[Number]) -> None:
        frame.bind(node.target, ids if len(ids) > 1 or isinstance(node.target, ast.Tuple) else ids[0])
        _trip(frame, node, [])

    over_blocks(frame, grid, body)


def over_blocks(frame: Scope, grid: Grid, block: Callable[[Value, list[Number]], None]) -> None:
    """`block` takes its number, and its place in the grid."""
    out, count = builder(), math.prod(grid.sizes)
    out.require_together("a loop over blocks")
    if out.block_number is not None:
        raise SimtError("loops over blocks do not nest", cure="give one loop several sizes: blocks(m, n)")
    out.block_count = max(out.block_count, count)

    def body(number: Value) -> None:
        strides = [math.prod(grid.sizes[axis + 1 :]) for axis in range(len(grid.sizes))]
        pairs = zip(strides, grid.sizes, strict=True)
        ids = [at_run_time(apply(Operator.MOD, floor_divide(number, stride), size)) for stride, size in pairs]
        out.add(Label("enter", blocks=count, place=out.place))
        is_last = apply(Operator.GE, number, count - out.block.slots)
        with out.setting(block_number=number, is_last_block=is_last):
            block(number, list(ids))
        out.add(Label("leave", blocks=count, place=out.place))
        if frame.variables[LOOPING] is not True:
            raise SimtError("a block cannot `break`: blocks have no order", cure="leave it with `continue`")

    counted(frame, Range(out.block.slot, count, out.block.slots), "block", body, is_over_blocks=True)


def run_group(frame: Evaluator, group: WarpGroup, body: Arm) -> None:
    out = builder()
    out.require_together("a warp group")

    def inside() -> None:
        with out.setting(group=group, spread=Spread.BLOCK):
            body()

    member = both(
        apply(Operator.GE, out.warp, group.first), apply(Operator.LT, out.warp, group.first + group.warps)
    )
    branch(frame, member, inside, lambda: None, group)
