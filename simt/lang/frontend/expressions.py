"""Evaluating a kernel's expressions: constants as Python does, and all else by making IR."""

import ast
import builtins
import inspect
from collections.abc import Callable, ItemsView, Iterator, Mapping, Sequence, ValuesView
from functools import partial
from typing import Any, NoReturn

from simt.lang.frontend import gathers
from simt.lang.frontend.builder import builder
from simt.lang.frontend.control import Arm, Scope, Variables, as_run_time, branch, refuse_unset
from simt.lang.frontend.folds import matmul
from simt.lang.frontend.iterators import OneShot, constant_items
from simt.lang.frontend.lists import mark_shared
from simt.lang.frontend.messages import Text, joined, text_of
from simt.lang.frontend.numbers import RunTime, Settled, computed, held, is_number, value_of
from simt.lang.frontend.selections import describe
from simt.lang.frontend.tiles import Expression, Tile, View, each_element, elementwise
from simt.lang.ir.arithmetic import COMPARISONS, convert, keeps_integers, select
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
_WORD_BITS = 32
_CONVERSIONS: dict[int, Callable[[object], str]] = {ord("r"): repr, ord("s"): str, ord("a"): ascii}
_TILE_ATTRIBUTES = ("T", "shape", "dtype", "reshape", "tolist")


def has_run_time_part(value: object) -> bool:
    if isinstance(value, partial):
        return has_run_time_part((value.args, value.keywords))
    if isinstance(value, slice):
        return has_run_time_part((value.start, value.stop, value.step))
    if isinstance(value, list | tuple | dict | ValuesView | ItemsView):
        return any(map(has_run_time_part, value.values() if isinstance(value, dict) else value))
    return isinstance(value, RunTime | Tile | Text) or (isinstance(value, OneShot) and not value.is_constant)


def _exponent(value: object) -> object:
    """A power's type follows from how it is written, and not from what folds to a constant."""
    if is_number(value) and not isinstance(value, RunTime) and keeps_integers(value_of(value)):
        return value
    return elementwise(partial(convert, kind="f32"), value)


def operate(name: Operator, *operands: object) -> object:
    if any(isinstance(each, Text) for each in operands):
        raise SimtError("text with run-time values is only for print and assert", cure="write one f-string")
    if name is Operator.MATMUL and has_run_time_part(operands):
        return matmul(*operands)
    if name is Operator.POW and any(isinstance(each, RunTime | Tile) for each in operands):
        operands = (operands[0], _exponent(operands[1]))
    if any(isinstance(each, RunTime | Tile) for each in operands) or all(map(is_number, operands)):
        if name not in (Operator.ADD, Operator.MUL) or not any(
            isinstance(each, list | tuple) for each in operands
        ):
            return each_element(name, *operands)
    elif name not in (Operator.ADD, Operator.MUL, Operator.OR_) and has_run_time_part(operands):
        verb = "compared" if name in COMPARISONS else f"given to '{name.label}'"
        raise SimtError(f"containers of run-time values cannot be {verb}", cure="use their items one by one")
    return in_python(name)(*operands)


def truth(value: object) -> RunTime | bool:
    result = computed(lambda number: convert(number, "bool"), value) if is_number(value) else value
    return result if isinstance(result, RunTime) else bool(result)


def unsupported(node: ast.AST) -> NoReturn:
    raise SimtError(
        f"a kernel cannot use `{ast.unparse(node).partition(chr(10))[0][:50]}` ({type(node).__name__})",
        cure="use assignments, if, for, while, with and calls; do other work on the host, in `prepare`",
    )


class Evaluator(Scope):
    """The variables of one call of a function, and the value of each kind of expression."""

    def __init__(self, variables: Variables, outer: Callable[[], Mapping[str, object]]) -> None:
        super().__init__(variables)
        self.outer = outer
        self.run_time_loops = 0
        self.local_names: frozenset[str] = frozenset()

    def inner(self) -> "Evaluator":
        """For a comprehension, whose variables are its own."""
        raise NotImplementedError

    def call(self, function: Any, arguments: list[object], keywords: dict[str, object]) -> object:
        raise NotImplementedError

    def bind(self, target: ast.expr, value: object) -> None:
        raise NotImplementedError

    def run(self, statements: Sequence[ast.stmt]) -> None:
        raise NotImplementedError

    def when(self, flag: Scalar, name: str, body: Arm) -> None:
        raise NotImplementedError

    def value(self, node: ast.expr | None) -> Any:
        if node is None:
            return None
        value = getattr(self, f"_{type(node).__name__.lower()}", unsupported)(node)
        if isinstance(value, Expression):
            value.refuse_replaced()
        return value

    def _constant(self, node: ast.Constant) -> object:
        return node.value

    def _name(self, node: ast.Name) -> object:
        for names in (self.variables, self.outer(), vars(builtins)):
            if node.id in names:
                is_unbound = names is not self.variables and node.id in self.local_names
                if is_unbound and not isinstance(names[node.id], View):  # whose `+=` is a store
                    cause = f"'{node.id}' is set in this function, so it is local, and has no value yet"
                    raise SimtError(cause, cure="pass the outer one as an argument, and return the new value")
                return refuse_unset(f"'{node.id}'", names[node.id])
        known = [name for name in (*self.variables, *self.outer()) if name[0].isalpha()]
        raise SimtError(f"'{node.id}' is not defined", cure=suggest(node.id, known))

    def _list(self, node: ast.List | ast.Tuple) -> list[object]:
        return self._items(node.elts)

    def _tuple(self, node: ast.Tuple) -> tuple[object, ...]:
        return tuple(self._items(node.elts))

    def _items(self, nodes: list[ast.expr]) -> list[object]:
        items: list[object] = []
        for node in nodes:
            items += (
                constant_items(self.value(node.value))
                if isinstance(node, ast.Starred)
                else [self.value(node)]
            )
        return items

    def _dict(self, node: ast.Dict) -> dict[object, object]:
        if None in node.keys:
            unsupported(node)
        pairs = [
            (self.value(key), self.value(value)) for key, value in zip(node.keys, node.values, strict=True)
        ]
        if has_run_time_part([key for key, _ in pairs]):
            raise SimtError("a run-time value cannot be a key", cure="use constants as keys")
        return dict(pairs)

    def _slice(self, node: ast.Slice) -> slice:
        return slice(self.value(node.lower), self.value(node.upper), self.value(node.step))

    def _subscript(self, node: ast.Subscript) -> object:
        container, key = self.value(node.value), self.value(node.slice)
        if not isinstance(container, Tile) and has_run_time_part(key) and not isinstance(key, Settled):
            cure = "loop with unrolled(), or keep the values in an input array or a shared tile"
            raise SimtError(f"a {type(container).__name__} cannot be indexed by a run-time value", cure=cure)
        if isinstance(container, Tile):
            return gathers.read(container, key)
        method = getattr(type(container), "__getitem__", None)
        return self.call(method, [container, key], {}) if inspect.isfunction(method) else container[key]

    def _attribute(self, node: ast.Attribute) -> object:
        owner = self.value(node.value)
        if isinstance(owner, RunTime) or (isinstance(owner, Tile) and node.attr not in _TILE_ATTRIBUTES):
            cure = "tiles have .T, .shape, .dtype, .reshape(), .tolist(); the rest are functions: row_max(t)"
            raise SimtError(f"{describe(owner)} has no '{node.attr}'", cure=cure)
        if isinstance(owner, list | dict | set) and node.attr not in ("get", "items", "keys", "values"):
            cure = "build a new one, as in `xs = [*xs, x]`"
            raise SimtError(f"a kernel cannot use a {type(owner).__name__}'s '{node.attr}'", cure=cure)
        found = inspect.getattr_static(type(owner), node.attr, None)
        if isinstance(found, property) and not isinstance(owner, Tile):
            return self.call(found.fget, [owner], {})
        mark_shared(value := getattr(owner, node.attr))
        return value

    def _joinedstr(self, node: ast.JoinedStr) -> Text | str:
        return joined(map(self.value, node.values))

    def _formattedvalue(self, node: ast.FormattedValue) -> Text | str:
        if has_run_time_part(value := self.value(node.value)):
            return text_of(value, self.value(node.format_spec) or "")
        conversion = _CONVERSIONS.get(node.conversion)
        return format(conversion(value) if conversion else value, self.value(node.format_spec) or "")

    def _binop(self, node: ast.BinOp) -> object:
        match node:
            case ast.BinOp(ast.Constant(1), ast.LShift(), ast.Constant(int(count))) if count >= _WORD_BITS:
                return operate(Operator.POW, 2, count)  # a way to write a large number
        return operate(OPERATORS[type(node.op)], self.value(node.left), self.value(node.right))

    def _unaryop(self, node: ast.UnaryOp) -> object:
        if isinstance(node.op, ast.Not):
            return operate(Operator.INVERT, truth(self.value(node.operand)))
        return operate(OPERATORS[type(node.op)], self.value(node.operand))

    def _compare(self, node: ast.Compare) -> object:
        def chain(left: object, position: int) -> object:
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

    def _boolop(self, node: ast.BoolOp, position: int = 0) -> object:
        first = self.value(node.values[position])
        if position + 1 == len(node.values):
            return first
        is_or = isinstance(node.op, ast.Or)
        arms = (lambda: first, lambda: self._boolop(node, position + 1))
        return self.choose(truth(first), arms[not is_or], arms[is_or], logic=(first, is_or))

    def _ifexp(self, node: ast.IfExp) -> object:
        condition = truth(self.value(node.test))
        return self.choose(condition, lambda: self.value(node.body), lambda: self.value(node.orelse))

    def choose(
        self,
        condition: RunTime | bool,
        then: Callable[[], object],
        otherwise: Callable[[], object],
        logic: tuple[object, bool] | None = None,
    ) -> Any:
        """A select if both sides are plain arithmetic, and otherwise a branch, so that only one side runs."""
        if not isinstance(condition, Scalar):
            chosen = then() if condition else otherwise()
            return as_run_time(held(chosen)) if isinstance(condition, Settled) else held(chosen)
        out = builder()
        before, replaced = out.progress.copy(), out.replaced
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
            chosen = elementwise(select, condition, a, b)
            if isinstance(chosen, Expression):
                chosen.share_with(a, b)
            return chosen
        out.progress, out.replaced, scope = before, replaced, Scope()
        branch(
            scope,
            condition,
            lambda: scope.variables.update(chosen=then()),
            lambda: scope.variables.update(chosen=otherwise()),
        )
        return refuse_unset("this value", scope.variables["chosen"])

    def _generatorexp(self, node: ast.ListComp | ast.GeneratorExp) -> OneShot:
        """As in Python, only its first iterable is evaluated at once."""
        frame = self.inner()

        def expand(clauses: list[ast.comprehension], iterable: object) -> Iterator[object]:
            for item in constant_items(iterable):
                frame.bind(clauses[0].target, item)
                if not all(frame.value(test) for test in clauses[0].ifs):
                    continue
                if later := clauses[1:]:
                    yield from expand(later, frame.value(later[0].iter))
                else:
                    yield held(frame.value(node.elt))

        items = expand(node.generators, self.value(node.generators[0].iter))
        return OneShot(items, is_constant=False, is_generator=True)

    def _listcomp(self, node: ast.ListComp) -> list[object]:
        return list(self._generatorexp(node))

    def _call(self, node: ast.Call) -> object:
        function, arguments = self.value(node.func), self._items(node.args)
        keywords: dict[str, object] = {}
        for each in node.keywords:
            keywords |= {each.arg: self.value(each.value)} if each.arg else self.value(each.value)
        return self.call(function, arguments, keywords)


def _compared(operation: ast.cmpop, a: object, b: Any) -> object:
    if isinstance(operation, ast.Is | ast.IsNot):
        if is_number(a) and is_number(b) and has_run_time_part((a, b)):
            raise SimtError("`is` cannot compare run-time numbers", cure="use == or !=")
        return (a is b) == isinstance(operation, ast.Is)
    if isinstance(operation, ast.In | ast.NotIn):
        if has_run_time_part((a, b)):
            found: object = False
            for item in constant_items(b):
                found = operate(Operator.OR_, found, operate(Operator.EQ, a, item))
            if isinstance(b, OneShot):
                b.abandon()
        else:
            found = a in b
        return found if isinstance(operation, ast.In) else operate(Operator.INVERT, found)
    return operate(OPERATORS[type(operation)], a, b)
