"""Evaluating a kernel's expressions: constants as Python does, and all else by making IR."""

import ast
import builtins
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any, NoReturn

from simt.lang.frontend import gathers
from simt.lang.frontend.builder import builder
from simt.lang.frontend.control import Arm, Scope, Variables, as_run_time, branch, refuse_unset
from simt.lang.frontend.folds import matmul
from simt.lang.frontend.lists import mark_shared
from simt.lang.frontend.messages import Text, joined, text_of
from simt.lang.frontend.numbers import RunTime, Settled, computed, held, is_number, value_of
from simt.lang.frontend.selections import describe
from simt.lang.frontend.tiles import Tile, each_element, elementwise
from simt.lang.ir.arithmetic import convert, select
from simt.lang.ir.folding import in_python
from simt.lang.ir.values import Operator, Scalar, kind_of
from simt.support.errors import SimtError, suggest

OPERATORS: dict[type[ast.AST], Operator] = {
    ast.Add: Operator.ADD,
    ast.Sub: Operator.SUB,
    ast.Mult: Operator.MUL,
    ast.Div: Operator.TRUEDIV,
    ast.FloorDiv: Operator.FLOORDIV,
    ast.Mod: Operator.MOD,
    ast.Pow: Operator.POW,
    ast.MatMult: Operator.MATMUL,
    ast.LShift: Operator.LSHIFT,
    ast.RShift: Operator.RSHIFT,
    ast.BitAnd: Operator.AND_,
    ast.BitOr: Operator.OR_,
    ast.BitXor: Operator.XOR,
    ast.USub: Operator.NEG,
    ast.UAdd: Operator.POS,
    ast.Invert: Operator.INVERT,
    ast.Lt: Operator.LT,
    ast.LtE: Operator.LE,
    ast.Gt: Operator.GT,
    ast.GtE: Operator.GE,
    ast.Eq: Operator.EQ,
    ast.NotEq: Operator.NE,
}
MAX_UNROLLED = 4096
_WORD_BITS = 32
_TILE_ATTRIBUTES = ("T", "shape", "dtype", "reshape")


def has_run_time_part(value: object) -> bool:
    if isinstance(value, list | tuple):
        return any(map(has_run_time_part, value))
    return isinstance(value, RunTime | Tile | Text)


def operate(name: Operator, *operands: object) -> Any:
    if any(isinstance(each, Text) for each in operands):
        raise SimtError("text with run-time values is only for print and assert", cure="write one f-string")
    if name is Operator.MATMUL and has_run_time_part(operands):
        return matmul(*operands)
    if name is Operator.POW and isinstance(operands[1], Settled):  # only a constant exponent keeps an integer
        operands = (operands[0], Settled(float(operands[1].value)))
    if any(isinstance(each, RunTime | Tile) for each in operands) or all(map(is_number, operands)):
        if name not in (Operator.ADD, Operator.MUL) or not any(
            isinstance(each, list | tuple) for each in operands
        ):
            return each_element(name, *operands)
    elif name in (Operator.EQ, Operator.NE) and has_run_time_part(operands):
        raise SimtError("lists of run-time values cannot be compared", cure="compare their items")
    return in_python(name)(*operands)


def truth(value: object) -> RunTime | bool:
    result = computed(lambda number: convert(number, "bool"), value) if is_number(value) else value
    return result if isinstance(result, RunTime) else bool(result)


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


class Evaluator(Scope):
    """The variables of one call of a function, and the value of each kind of expression."""

    def __init__(self, variables: Variables, outer: Callable[[], Mapping[str, Any]]) -> None:
        super().__init__(variables)
        self.outer = outer
        self.run_time_loops = 0
        self.comprehensions: tuple[Variables, ...] = ()  # their own variables, which a lambda may keep

    def call(self, function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        raise NotImplementedError

    def bind(self, target: ast.expr, value: Any) -> None:
        raise NotImplementedError

    def run(self, statements: Sequence[ast.stmt]) -> None:
        raise NotImplementedError

    def when(self, flag: Scalar, name: str, body: Arm) -> None:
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
        if not isinstance(container, Tile) and has_run_time_part(key) and not isinstance(key, Settled):
            cure = "loop with unrolled(), or keep the values in an input array or a shared tile"
            raise SimtError(f"a {type(container).__name__} cannot be indexed by a run-time value", cure=cure)
        return gathers.read(container, key) if isinstance(container, Tile) else container[key]

    def _attribute(self, node: ast.Attribute) -> Any:
        owner = self.value(node.value)
        if isinstance(owner, RunTime) or (isinstance(owner, Tile) and node.attr not in _TILE_ATTRIBUTES):
            cure = "tiles have .T, .shape, .dtype and .reshape(); all else is a function, such as row_max(t)"
            raise SimtError(f"{describe(owner)} has no '{node.attr}'", cure=cure)
        if isinstance(owner, list | dict | set) and node.attr not in ("get", "items", "keys", "values"):
            cure = "build a new one, as in `xs = [*xs, x]`"
            raise SimtError(f"a kernel cannot use a {type(owner).__name__}'s '{node.attr}'", cure=cure)
        mark_shared(value := getattr(owner, node.attr))
        return value

    def _joinedstr(self, node: ast.JoinedStr) -> Text | str:
        return joined(map(self.value, node.values))

    def _formattedvalue(self, node: ast.FormattedValue) -> Text | str:
        if has_run_time_part(value := self.value(node.value)):
            return text_of(value, self.value(node.format_spec) or "")
        return format(
            repr(value) if node.conversion == ord("r") else value, self.value(node.format_spec) or ""
        )

    def _binop(self, node: ast.BinOp) -> Any:
        match node:
            case ast.BinOp(ast.Constant(1), ast.LShift(), ast.Constant(int(count))) if count >= _WORD_BITS:
                return operate(Operator.POW, 2, count)  # a way to write a large number
        return operate(OPERATORS[type(node.op)], self.value(node.left), self.value(node.right))

    def _unaryop(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            return operate(Operator.INVERT, truth(self.value(node.operand)))
        return operate(OPERATORS[type(node.op)], self.value(node.operand))

    def _compare(self, node: ast.Compare) -> Any:
        def chain(left: Any, position: int) -> Any:
            right = self.value(node.comparators[position])
            holds = _compared(node.ops[position], left, right)
            later = node.comparators[position + 1 :]
            if not later or holds is False:
                return holds
            parts = (part for each in later for part in ast.walk(each))
            if isinstance(holds, RunTime) and any(
                isinstance(part, ast.Call | ast.Subscript) for part in parts
            ):
                return self.choose(holds, lambda: chain(right, position + 1), lambda: holds, (holds, False))
            return operate(Operator.AND_, holds, chain(right, position + 1))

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
        condition: RunTime | bool,
        then: Callable[[], Any],
        otherwise: Callable[[], Any],
        logic: tuple[Any, bool] | None = None,
    ) -> Any:
        """A select if both sides are plain arithmetic, and otherwise a branch, so that only one side runs."""
        if not isinstance(condition, Scalar):
            chosen = then() if condition else otherwise()
            return as_run_time(held(chosen)) if isinstance(condition, Settled) else held(chosen)
        out = builder()
        before = out.progress.copy()
        with out.aside(condition.spread) as statements:
            a, b = then(), otherwise()
        if not statements:
            if (
                logic
                and is_number(a)
                and is_number(b)
                and kind_of(value_of(a)) == kind_of(value_of(b)) == "bool"
            ):
                return as_run_time(operate(Operator.OR_ if logic[1] else Operator.AND_, a, b))
            return elementwise(select, condition, a, b)
        out.progress, scope = before, Scope()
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
            items = [held(item) for item in expand(node.generators)]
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
        if is_number(a) and is_number(b) and has_run_time_part((a, b)):
            raise SimtError("`is` cannot compare run-time numbers", cure="use == or !=")
        return (a is b) == isinstance(operation, ast.Is)
    if isinstance(operation, ast.In | ast.NotIn):
        if has_run_time_part((a, b)):
            found = reduce(
                lambda x, y: operate(Operator.OR_, x, y),
                (operate(Operator.EQ, a, c) for c in constant_items(b)),
            )
        else:
            found = a in b
        return found if isinstance(operation, ast.In) else operate(Operator.INVERT, found)
    return operate(OPERATORS[type(operation)], a, b)
