"""Branches and loops that are decided at run time, and the variables that flow out of and around them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from simt.lang._lists import is_shared, mark_shared
from simt.lang._scalar import (
    KINDS,
    Kind,
    Scalar,
    Spread,
    Value,
    bare,
    c_type,
    code,
    common_kind,
    is_number,
    kind_of,
    scalar,
    spread_of,
)
from simt.lang._source import Line
from simt.lang._writer import writer
from simt.support.errors import SimtError

# Flags kept among a function's variables, so that `break`, `continue` and `return` need no jump.
RUNNING, LOOPING, CALLED, RESULT = "<running>", "<looping>", "<not returned>", "<result>"

Variables = dict[str, Any]


class Scope(Protocol):
    variables: Variables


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


def _same(a: Any, b: Any) -> bool:
    if is_number(a) and is_number(b) and not isinstance(a, Scalar) and not isinstance(b, Scalar):
        return repr(a) == repr(b)
    return a is b or (isinstance(a, str) and a == b)


def _alike(a: Any, b: Any) -> bool:
    return type(a) in (list, tuple) and type(a) is type(b) and len(a) == len(b)


def branch(scope: Scope, condition: Value, then: Callable[[], None], otherwise: Callable[[], None]) -> None:
    """Write both arms, and merge what they leave in `scope`."""
    out, before, spread = writer(), scope.variables, spread_of(condition)
    entry, arms, ends, exits = out.state.copy(), [], [], []
    for arm in (then, otherwise):
        scope.variables = dict(before)
        out.state.pending, out.state.in_groups = entry.pending, entry.in_groups
        known = out.operation and dict(out.operation.known)
        with out.aside() as lines, out.setting(spread=max(out.spread, spread)):
            arm()
        if out.operation:
            out.operation.known = known
        arms.append(lines)
        ends.append(scope.variables)
        exits.append((out.state.pending, out.state.in_groups))
    out.state.pending, out.state.in_groups = (a | b for a, b in zip(*exits, strict=True))

    def merge(name: str, old: Any, a: Any, b: Any) -> Any:
        if _same(a, b):
            return a
        if _alike(a, b):
            olds = old if _alike(old, a) else [None] * len(a)
            items = [merge(name, *each) for each in zip(olds, a, b, strict=True)]
            merged = type(a)(items)
            if is_shared(a, ends[0].values()) or is_shared(b, ends[1].values()):
                mark_shared(merged, a, b)
            return next((item for item in items if isinstance(item, Unset)), merged)
        if not is_number(a) or not is_number(b):
            return next((side for side in (a, b) if isinstance(side, Unset)), _NOT_A_NUMBER)
        kind = common_kind(a, b)
        variable = scalar(out.name(name), kind, max(spread, spread_of(a, b)))
        start = bare(old, kind) if old is a or old is b else "0"
        out.emit(f"{c_type(kind)} {code(variable)} = {start};")
        for lines, value in zip(arms, (a, b), strict=True):
            if value is not old:
                with out.aside(lines):
                    out.emit(f"{code(variable)} = {bare(value, kind)};")
        return variable

    scope.variables = {}
    for name in ends[0] | ends[1]:
        sides = [end.get(name, _ONE_SIDED) for end in ends]
        for side, end in enumerate(ends):
            # An arm that has left never reads its variables, and one that has not returned has no result.
            if name not in end and (name == RESULT or end[RUNNING] is False):
                sides[side] = _blank(sides[1 - side])
        scope.variables[name] = merge(name, before.get(name), *sides)
    _emit_branch(condition, *arms)


def _blank(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_blank, value))
    return False if isinstance(value, Scalar) else value


def _emit_branch(condition: Value, then: list[Line], otherwise: list[Line]) -> None:
    out, parts = writer(), spread_of(condition) == Spread.LANE
    if then or otherwise:
        out.emit(f"SIMT_IF({bare(condition)})" if parts else f"if ({bare(condition)}) {{")
        out.extend(then, 1)
        if otherwise:
            out.emit("SIMT_ELSE" if parts else "} else {")
            out.extend(otherwise, 1)
        out.emit("SIMT_ENDIF" if parts else "}")


Path = tuple[Any, ...]  # a variable's name, then positions within lists and tuples


class Loop:
    """Writes a loop's body again and again, until what one trip leaves is what the next one assumes."""

    def __init__(self, scope: Scope) -> None:
        self._scope, self._before = scope, scope.variables
        self._carried: dict[Path, tuple[Kind, Spread]] = {}
        self._lost: dict[str, Unset] = {}
        self._shared: set[Path] = set()  # lists that a trip leaves with several names
        self.spread = Spread.BLOCK  # of the test

    def write(self, opening: str, test: Callable[[], Value], body: Callable[[], None]) -> None:
        """`opening` is a `for` statement's, with `{}` for a test that needs no statements."""
        out = writer()
        entry, written = out.state.copy(), set[str]()
        while True:
            assumed = (dict(self._carried), dict(self._lost), self.spread, entry.copy(), set(written))
            out.state = entry.copy()
            for array in written:
                out.state.versions[array] = entry.versions.get(array, 0) + 1
            self._scope.variables = self._before | self._lost
            with out.aside() as declarations:
                start = {name: self._enter((name,), value) for name, value in self._scope.variables.items()}
            self._scope.variables = dict(start)
            with out.setting(spread=max(out.spread, self.spread)):
                with out.aside() as testing:
                    condition = test()
                at_exit = out.state.copy()
                with out.aside() as lines:
                    body()
                    self._leave(start)
            self.spread = max(self.spread, spread_of(condition))
            entry.pending |= out.state.pending
            entry.in_groups |= out.state.in_groups
            written |= {
                name for name, count in out.state.versions.items() if count != entry.versions.get(name)
            }
            if assumed == (self._carried, self._lost, self.spread, entry, written):
                break
        out.state.pending, out.state.in_groups = at_exit.pending, at_exit.in_groups
        self._scope.variables = dict.fromkeys(self._scope.variables, _LOOP_LOCAL) | start
        self._scope.variables.pop(RESULT, None)
        self._scope.variables |= {RESULT: start[RESULT]} if RESULT in start else {}
        out.extend(declarations)
        self._emit(opening, testing, condition, lines)

    def _emit(self, opening: str, testing: list[Line], condition: Value, lines: list[Line]) -> None:
        out, test = writer(), bare(condition)
        if self.spread == Spread.LANE:
            entered = out.name("entered")
            out.emit(f"const unsigned {entered} = vx_thread_mask();")
            test = f"simt_any_left({test}, {entered})"
        out.emit("#pragma nounroll")
        with out.nested(opening.format("" if testing else test) + " {"):
            if testing:
                out.extend(testing)
                out.emit(f"if (!({test})) break;")
            out.extend(lines)

    def _enter(self, path: Path, value: Any) -> Any:
        if type(value) in (list, tuple) and any(each[: len(path)] == path for each in self._carried):
            entered = type(value)(self._enter((*path, i), item) for i, item in enumerate(value))
            if path in self._shared or is_shared(value, self._before.values()):
                mark_shared(entered, value)
            return entered
        if path not in self._carried:
            return value
        kind, spread = self._carried[path]
        variable = scalar(writer().name(path[0]), kind, max(spread, self.spread))
        writer().emit(f"{c_type(kind)} {code(variable)} = {bare(value, kind)};")
        return variable

    def _leave(self, start: Variables) -> None:
        out, updates = writer(), []

        def compare(path: Path, old: Any, new: Any) -> None:
            if _same(old, new) or isinstance(old, Unset):
                return
            if _alike(old, new):
                if is_shared(new, self._scope.variables.values()):
                    self._shared.add(path)
                    mark_shared(old, new)
                for i, pair in enumerate(zip(old, new, strict=True)):
                    compare((*path, i), *pair)
            elif is_number(old) and is_number(new):
                self._carried[path] = (common_kind(old, new), spread_of(old, new))
                updates.append((path[0], old, new))
            else:
                self._lost[path[0]] = new if isinstance(new, Unset) else _NOT_A_NUMBER

        for name, old in start.items():
            compare((name,), old, self._scope.variables[name])
        # All are read before any is written, as one may be made of another.
        if len(updates) > 1:
            updates = [(name, old, out.define(out.name(f"next {name}"), new)) for name, old, new in updates]
        for _, old, new in updates:
            out.emit(f"{code(old)} = {bare(new, max(kind_of(old), kind_of(new), key=KINDS.index))};")


def refuse_unset(name: str, value: Any) -> Any:
    if isinstance(value, Unset):
        raise SimtError(f"{name} {value.reason}", cure=value.cure)
    return value
