"""Branches and loops that are decided at run time, and the variables that flow out of and around them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeGuard

from simt.lang.frontend.builder import builder
from simt.lang.frontend.lists import is_shared, mark_shared
from simt.lang.frontend.numbers import RunTime, Settled, at_run_time, is_number, value_of
from simt.lang.ir.buffers import Buffer
from simt.lang.ir.statements import Assign, Declare, If, Statement, WarpGroup, While
from simt.lang.ir.values import NumberKind, Scalar, Spread, Value, common_kind, is_typed, spread_of, typed
from simt.support.errors import SimtError

# Flags kept among a function's variables, so that `break`, `continue` and `return` need no jump.
RUNNING, LOOPING, CALLED, RESULT = "<running>", "<looping>", "<not returned>", "<result>"

Variables = dict[str, Any]  # they hold whatever Python's can
Arm = Callable[[], object]


@dataclass
class Scope:
    variables: Variables = field(default_factory=lambda: {RUNNING: True})


@dataclass(frozen=True)
class Unset:
    """Stands for a variable that has no one value here."""

    reason: str
    cure: str


_ONE_SIDED = Unset("is set on only one side of a run-time `if`", "give it a value before the `if`")
_LOOP_LOCAL = Unset("is set inside a run-time loop, which may never run", "give it a value before the loop")
_NOT_A_NUMBER = Unset(
    "would be one of several tiles or objects, chosen at run time",
    "only numbers can be: assign into a tile with `t[:] = ...`, or index a tile that has three axes",
)
_FLAGS = (RUNNING, LOOPING, CALLED)


def _same(a: object, b: object) -> bool:
    if is_number(a) and is_number(b) and not isinstance(a, RunTime) and not isinstance(b, RunTime):
        return repr(a) == repr(b)
    return a is b or (isinstance(a, str) and a == b)


def _is_sequence(value: object) -> TypeGuard[list[object] | tuple[object, ...]]:
    return type(value) in (list, tuple)


def _items_like(model: Sequence[object], other: object) -> Sequence[object] | None:
    """The items of `other`, if it is a list or tuple just as `model` is."""
    return other if _is_sequence(other) and type(other) is type(model) and len(other) == len(model) else None


def as_run_time(new: object, old: object = None) -> object:
    """A value that a run-time decision has chosen, though it could go only one way."""
    if _same(new, old):
        return new
    if _is_sequence(new):
        olds = _items_like(new, old) or [None] * len(new)
        items = [as_run_time(*pair) for pair in zip(new, olds, strict=True)]
        return new if all(a is b for a, b in zip(items, new, strict=True)) else type(new)(items)
    return at_run_time(value_of(new)) if is_number(new) else new


def branch(
    scope: Scope, condition: RunTime | Value, then: Arm, otherwise: Arm, group: WarpGroup | None = None
) -> None:
    """Make both arms, and merge what they leave in `scope`."""
    out, before = builder(), scope.variables
    if not isinstance(condition, Scalar):
        scope.variables = dict(before)
        (then if condition else otherwise)()
        if isinstance(condition, Settled):
            changed = (name for name in scope.variables if name in (*before, RESULT) and name not in _FLAGS)
            scope.variables |= {
                name: as_run_time(scope.variables[name], before.get(name)) for name in changed
            }
        return
    arms, ends, replaced, by_arms = [], [], out.replaced, out.replaced
    for arm in (then, otherwise):
        scope.variables, out.replaced = dict(before), replaced
        with out.aside(condition.spread) as statements:
            arm()
        arms.append(statements)
        ends.append(scope.variables)
        by_arms |= out.replaced
    out.replaced = by_arms
    changes: tuple[list[tuple[Scalar, Value]], ...] = ([], [])

    def merge(name: str, old: object, a: object, b: object) -> object:
        if _same(a, b):
            return a
        if _is_sequence(a) and (others := _items_like(a, b)) is not None:
            olds = _items_like(a, old) or [None] * len(a)
            items = [merge(name, *each) for each in zip(olds, a, others, strict=True)]
            merged = type(a)(items)
            if is_shared(a, ends[0].values()) or is_shared(b, ends[1].values()):
                mark_shared(merged, a, b)
            return next((item for item in items if isinstance(item, Unset)), merged)
        if not is_number(a) or not is_number(b):
            return next((side for side in (a, b) if isinstance(side, Unset)), _NOT_A_NUMBER)
        values = value_of(a), value_of(b)
        variable = out.variable(name, common_kind(*values), spread_of(condition, *values))
        out.add(Declare(variable, values[0] if old is a else values[1] if old is b else 0, place=out.place))
        for pairs, side, value in zip(changes, (a, b), values, strict=True):
            if side is not old:
                pairs.append((variable, value))
        return typed(variable) if any(map(is_typed, values)) else variable

    scope.variables = {}
    for name in ends[0] | ends[1]:
        sides = [end.get(name, _ONE_SIDED) for end in ends]
        for side, end in enumerate(ends):
            # An arm that has left never reads its variables, and one that has not returned has no result.
            if name not in end and (name == RESULT or end[RUNNING] is False):
                sides[side] = _blank(sides[1 - side])
        scope.variables[name] = merge(name, before.get(name), *sides)
    first, second = (_ending_with(*each) for each in zip(arms, changes, strict=True))
    if first or second:
        out.add(If(condition, first, second, group, place=out.place))


def _ending_with(statements: list[Statement], pairs: list[tuple[Scalar, Value]]) -> tuple[Statement, ...]:
    return (*statements, Assign(tuple(pairs), place=builder().place)) if pairs else tuple(statements)


def _blank(value: object) -> object:
    if _is_sequence(value):
        return type(value)(map(_blank, value))
    return False if isinstance(value, Scalar) else value


_Path = tuple[str | int, ...]  # a variable's name, then positions within lists and tuples


class Loop:
    """Goes over a loop's body again and again, until what one trip leaves is what the next one assumes."""

    def __init__(self, scope: Scope, *, is_over_blocks: bool = False) -> None:
        self._scope, self._before, self._is_over_blocks = scope, scope.variables, is_over_blocks
        self._carried: dict[_Path, tuple[NumberKind, Spread, bool]] = {}
        self._lost: dict[str, Unset] = {}
        self._shared: set[_Path] = set()  # lists that a trip leaves with several names
        self._spread = Spread.BLOCK  # of the test

    def make(self, test: Callable[[], Value], body: Arm, steps: Sequence[tuple[Scalar, Value]]) -> None:
        """`steps` are the loop's own variables, and their values in the next trip."""
        out = builder()
        entry, written = out.progress, set[Buffer]()
        while True:
            assumed = (dict(self._carried), dict(self._lost), self._spread, set(written))
            out.progress = entry.copy()
            for array in written:
                out.note_write(array)
            self._scope.variables = self._before | self._lost
            with out.aside() as declarations:
                start = {name: self._enter((name,), value) for name, value in self._scope.variables.items()}
            self._scope.variables = dict(start)
            with out.aside(self._spread) as testing, out.setting(run_time_loops=out.run_time_loops + 1):
                condition = test()
                with out.aside() as statements:
                    body()
            trip = _ending_with(statements, [*self._leave(start), *steps])
            self._spread = max(self._spread, spread_of(condition))
            own = {
                *out.progress.shared[len(entry.shared) :],
                *(dump.buffer for dump in out.progress.dumps.values()),
            }
            written |= {
                array for array, count in out.progress.versions.items() if count != entry.versions.get(array)
            }
            written -= own
            if assumed == (self._carried, self._lost, self._spread, written):
                break
        self._scope.variables = dict.fromkeys(self._scope.variables.keys() - {RESULT}, _LOOP_LOCAL) | start
        out.statements += declarations
        out.add(
            While(tuple(testing), condition, trip, self._spread, 1, self._is_over_blocks, place=out.place)
        )

    def _enter(self, path: _Path, value: object) -> object:
        if _is_sequence(value) and any(each[: len(path)] == path for each in self._carried):
            entered = type(value)(self._enter((*path, i), item) for i, item in enumerate(value))
            if path in self._shared or is_shared(value, self._before.values()):
                mark_shared(entered, value)
            return entered
        if path not in self._carried or not is_number(value):
            return value
        out, (kind, spread, has_type) = builder(), self._carried[path]
        variable = out.variable(str(path[0]), kind, max(spread, self._spread))
        out.add(Declare(variable, value_of(value), place=out.place))
        return typed(variable) if has_type else variable

    def _leave(self, start: Variables) -> list[tuple[Scalar, Value]]:
        updates = []

        def compare(path: _Path, old: object, new: object) -> None:
            if _same(old, new) or isinstance(old, Unset):
                return
            if _is_sequence(old) and (items := _items_like(old, new)) is not None:
                if is_shared(new, self._scope.variables.values()):
                    self._shared.add(path)
                    mark_shared(old, new)
                for i, pair in enumerate(zip(old, items, strict=True)):
                    compare((*path, i), *pair)
            elif is_number(old) and is_number(new):
                values = value_of(old), value_of(new)
                self._carried[path] = (common_kind(*values), spread_of(*values), any(map(is_typed, values)))
                if isinstance(old, Scalar):  # as it is once the loop is known to carry it
                    updates.append((old, values[1]))
            else:
                self._lost[str(path[0])] = new if isinstance(new, Unset) else _NOT_A_NUMBER

        for name, old in start.items():
            compare((name,), old, self._scope.variables[name])
        return updates


def refuse_unset(name: str, value: object) -> object:
    if isinstance(value, Unset):
        raise SimtError(f"{name} {value.reason}", cure=value.cure)
    return value
