"""Evaluating a kernel's expressions: constants as Python does, and all else by writing C++."""

import ast
import builtins
import operator
from collections.abc import Callable, Iterator, Mapping
from functools import reduce
from typing import Any, NoReturn

from simt.lang._control import RUNNING, Variables, branch, refuse_unset
from simt.lang._lists import mark_shared
from simt.lang._scalar import Scalar, Value, apply, convert, is_number, kind_of, select, spread_of
from simt.lang._thread_ops import MAX_UNROLLED
from simt.lang._tile_ops import matmul
from simt.lang._tiles import Tile, describe, elementwise
from simt.lang._writer import writer
from simt.support.errors import SimtError, suggest

OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.MatMult: "matmul",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.BitAnd: "and_",
    ast.BitOr: "or_",
    ast.BitXor: "xor",
    ast.USub: "neg",
    ast.UAdd: "pos",
    ast.Invert: "invert",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
    ast.Eq: "eq",
    ast.NotEq: "ne",
}
_TILE_ATTRIBUTES = ("T", "shape", "dtype", "reshape")


def at_run_time(value: object) -> bool:
    if isinstance(value, list | tuple):
        return any(map(at_run_time, value))
    return isinstance(value, Scalar | Tile)


def operate(name: str, *operands: Any) -> Any:
    if name == "matmul" and at_run_time(operands):
        return matmul(*operands)
    if any(isinstance(each, Scalar | Tile) for each in operands) or all(map(is_number, operands)):
        if name not in ("add", "mul") or not any(isinstance(each, list | tuple) for each in operands):
            return elementwise(lambda *values: apply(name, *values), *operands)
    elif name in ("eq", "ne") and at_run_time(operands):
        raise SimtError("lists of run-time values cannot be compared", cure="compare their items")
    return getattr(operator, name)(*operands)


def truth(value: Any) -> Value:
    return convert(value, "bool") if isinstance(value, Scalar) else bool(value)


def unsupported(node: ast.AST) -> NoReturn:
    raise SimtError(
        f"a kernel cannot use `{ast.unparse(node).partition(chr(10))[0][:50]}` ({type(node).__name__})",
        cure="use assignments, if, for, while, with and calls; do other work on the host, in `prepare`",
    )


def constant_items(iterable: Any) -> Iterator[Any]:
    if not hasattr(iterable, "__iter__"):
        cure = "use range() or blocks() directly in a `for` statement, or a list, a tuple or unrolled()"
        raise SimtError(f"{describe(iterable)} cannot be unpacked or iterated over here", cure=cure)
    for count, item in enumerate(iterable):
        if count == MAX_UNROLLED:
            raise SimtError(
                f"more than {MAX_UNROLLED} items are too many to unroll", cure="loop over range()"
            )
        yield item


class Evaluator:
    """The variables of one call of a function, and the value of each kind of expression."""

    def __init__(self, variables: Variables, outer: Callable[[], Mapping[str, Any]]) -> None:
        self.variables = variables
        self.outer = outer
        self.comprehensions: tuple[Variables, ...] = ()  # their own variables, which a lambda may keep

    def call(self, function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        raise NotImplementedError

    def bind(self, target: ast.expr, value: Any) -> None:
        raise NotImplementedError

    def value(self, node: ast.expr | None) -> Any:
        if node is None:
            return None
        return getattr(self, f"_{type(node).__name__.lower()}", unsupported)(node)

    def _constant(self, node: ast.Constant) -> Any:
        return node.value

    def _name(self, node: ast.Name) -> Any:
        for names in (self.variables, self.outer(), vars(builtins)):
            if node.id in names:
                return refuse_unset(f"'{node.id}'", names[node.id])
        known = [name for name in (*self.variables, *self.outer()) if name[0].isalpha()]
        raise SimtError(f"'{node.id}' is not defined", cure=suggest(node.id, known))

    def _list(self, node: ast.List | ast.Tuple) -> list[Any]:
        return self._items(node.elts)

    def _tuple(self, node: ast.Tuple) -> tuple[Any, ...]:
        return tuple(self._items(node.elts))

    def _items(self, nodes: list[ast.expr]) -> list[Any]:
        items: list[Any] = []
        for node in nodes:
            items += (
                constant_items(self.value(node.value))
                if isinstance(node, ast.Starred)
                else [self.value(node)]
            )
        return items

    def _dict(self, node: ast.Dict) -> dict[Any, Any]:
        if None in node.keys:
            unsupported(node)
        return {self.value(key): self.value(value) for key, value in zip(node.keys, node.values, strict=True)}

    def _slice(self, node: ast.Slice) -> slice:
        return slice(self.value(node.lower), self.value(node.upper), self.value(node.step))

    def _subscript(self, node: ast.Subscript) -> Any:
        container, key = self.value(node.value), self.value(node.slice)
        if not isinstance(container, Tile) and at_run_time(key):
            cure = "loop with unrolled(), or keep the values in an input array or a shared tile"
            raise SimtError(f"a {type(container).__name__} cannot be indexed by a run-time value", cure=cure)
        return container[key]

    def _attribute(self, node: ast.Attribute) -> Any:
        owner = self.value(node.value)
        if isinstance(owner, Scalar) or (isinstance(owner, Tile) and node.attr not in _TILE_ATTRIBUTES):
            cure = "tiles have .T, .shape, .dtype and .reshape(); all else is a function, such as row_max(t)"
            raise SimtError(f"{describe(owner)} has no '{node.attr}'", cure=cure)
        if isinstance(owner, list | dict | set) and node.attr not in ("get", "items", "keys", "values"):
            cure = "build a new one, as in `xs = [*xs, x]`"
            raise SimtError(f"a kernel cannot use a {type(owner).__name__}'s '{node.attr}'", cure=cure)
        mark_shared(value := getattr(owner, node.attr))
        return value

    def _joinedstr(self, node: ast.JoinedStr) -> str:
        return "".join(map(self.value, node.values))

    def _formattedvalue(self, node: ast.FormattedValue) -> str:
        if at_run_time(value := self.value(node.value)):
            raise SimtError("text cannot hold a run-time value", cure="look at it with debug_tile()")
        return format(
            repr(value) if node.conversion == ord("r") else value, self.value(node.format_spec) or ""
        )

    def _binop(self, node: ast.BinOp) -> Any:
        return operate(OPERATORS[type(node.op)], self.value(node.left), self.value(node.right))

    def _unaryop(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            return apply("invert", truth(self.value(node.operand)))
        return operate(OPERATORS[type(node.op)], self.value(node.operand))

    def _compare(self, node: ast.Compare) -> Any:
        def chain(left: Any, position: int) -> Any:
            right = self.value(node.comparators[position])
            holds = _compared(node.ops[position], left, right)
            later = node.comparators[position + 1 :]
            if not later or holds is False:
                return holds
            parts = (part for each in later for part in ast.walk(each))
            if isinstance(holds, Scalar) and any(
                isinstance(part, ast.Call | ast.Subscript) for part in parts
            ):
                return self.choose(holds, lambda: chain(right, position + 1), lambda: holds, (holds, False))
            return operate("and_", holds, chain(right, position + 1))

        return chain(self.value(node.left), 0)

    def _boolop(self, node: ast.BoolOp, position: int = 0) -> Any:
        first = self.value(node.values[position])
        if position + 1 == len(node.values):
            return first
        is_or = isinstance(node.op, ast.Or)
        arms = (lambda: first, lambda: self._boolop(node, position + 1))
        return self.choose(truth(first), *(arms if is_or else arms[::-1]), logic=(first, is_or))

    def _ifexp(self, node: ast.IfExp) -> Any:
        condition = truth(self.value(node.test))
        return self.choose(condition, lambda: self.value(node.body), lambda: self.value(node.orelse))

    def choose(
        self,
        condition: Value,
        then: Callable[[], Any],
        otherwise: Callable[[], Any],
        logic: tuple[Any, bool] | None = None,
    ) -> Any:
        """A select if both sides are plain arithmetic, and otherwise a branch, so that only one side runs."""
        if not isinstance(condition, Scalar):
            return then() if condition else otherwise()
        out = writer()
        before, known = out.state.copy(), out.operation and dict(out.operation.known)
        with out.aside() as lines, out.setting(spread=max(out.spread, spread_of(condition))):
            a, b = then(), otherwise()
        if not lines:
            if logic and is_number(a) and is_number(b) and kind_of(a) == kind_of(b) == "bool":
                return apply("or_" if logic[1] else "and_", a, b)
            return elementwise(select, condition, a, b)
        out.state = before
        if out.operation:
            out.operation.known = known
        scope = Evaluator({RUNNING: True}, dict)
        branch(
            scope,
            condition,
            lambda: scope.variables.update(chosen=then()),
            lambda: scope.variables.update(chosen=otherwise()),
        )
        return refuse_unset("this value", scope.variables["chosen"])

    def _listcomp(self, node: ast.ListComp | ast.GeneratorExp) -> list[Any]:
        def expand(clauses: list[ast.comprehension]) -> Iterator[Any]:
            if not clauses:
                yield self.value(node.elt)
                return
            for item in constant_items(self.value(clauses[0].iter)):
                self.bind(clauses[0].target, item)
                for part in ast.walk(clauses[0].target):
                    if isinstance(part, ast.Name):
                        self.comprehensions[0][part.id] = self.variables[part.id]
                if all(self.value(test) for test in clauses[0].ifs):
                    yield from expand(clauses[1:])

        before, self.variables = self.variables, dict(self.variables)
        around, self.comprehensions = self.comprehensions, ({}, *self.comprehensions)
        try:
            items = [writer().let(item) for item in expand(node.generators)]
        finally:
            self.comprehensions = around
        self.variables = before
        return items

    _generatorexp = _listcomp

    def _call(self, node: ast.Call) -> Any:
        function, arguments = self.value(node.func), self._items(node.args)
        keywords: dict[str, Any] = {}
        for each in node.keywords:
            keywords |= {each.arg: self.value(each.value)} if each.arg else self.value(each.value)
        return self.call(function, arguments, keywords)


def _compared(operation: ast.cmpop, a: Any, b: Any) -> Any:
    if isinstance(operation, ast.Is | ast.IsNot):
        if is_number(a) and is_number(b) and at_run_time((a, b)):
            raise SimtError("`is` cannot compare run-time numbers", cure="use == or !=")
        return (a is b) == isinstance(operation, ast.Is)
    if isinstance(operation, ast.In | ast.NotIn):
        if at_run_time((a, b)):
            found = reduce(
                lambda x, y: operate("or_", x, y), (operate("eq", a, c) for c in constant_items(b))
            )
        else:
            found = a in b
        return found if isinstance(operation, ast.In) else operate("invert", found)
    return operate(OPERATORS[type(operation)], a, b)
