"""Running a kernel's Python at compile time. Calls are inlined, and statements leave IR behind."""

import ast
import inspect
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial, reduce
from types import FunctionType, MethodType
from typing import Any, TypeGuard

from simt.lang.frontend import gathers, messages
from simt.lang.frontend.builder import PRIMITIVES, builder
from simt.lang.frontend.control import CALLED, LOOPING, RESULT, RUNNING, Arm, Variables, branch, refuse_unset
from simt.lang.frontend.definitions import definition_of, is_library, local_names
from simt.lang.frontend.expressions import (
    OPERATORS,
    Evaluator,
    has_run_time_part,
    operate,
    truth,
    unsupported,
)
from simt.lang.frontend.iterators import OneShot, constant_items, unchanged
from simt.lang.frontend.lists import refuse_shared
from simt.lang.frontend.loops import run_group, run_loop
from simt.lang.frontend.numbers import RunTime, Settled, held, is_number, value_of
from simt.lang.frontend.ranges import Range
from simt.lang.frontend.selections import describe
from simt.lang.frontend.tiles import ElementType, Expression, Tile, View, f32, i32
from simt.lang.ir.places import Place
from simt.lang.ir.statements import WarpGroup
from simt.lang.ir.values import Operator, Scalar, plain
from simt.support.errors import SimtError

_MAX_CALL_DEPTH = 24


def _python_int(value: object) -> object:
    result = value if type(value) is int else i32(value)  # which may be a large constant
    if not is_number(result):
        return result
    number = value_of(result)
    if isinstance(number, Scalar):
        return plain(number)
    return Settled(int(number)) if isinstance(result, Settled) else int(number)


def _extreme(name: Operator) -> Callable[..., object]:
    return lambda *values: reduce(partial(operate, name), values if len(values) > 1 else values[0])


# What Python's own functions mean for numbers, whether or not they are constants.
_ARITHMETIC: dict[object, Callable[..., object]] = {
    min: _extreme(Operator.MIN),
    max: _extreme(Operator.MAX),
    abs: partial(operate, Operator.ABS),
    sum: lambda values, start=0: reduce(partial(operate, Operator.ADD), constant_items(values), start),
    float: f32,
    int: _python_int,
    bool: truth,
}
_LAZY = (zip, enumerate, iter, next)  # which take an iterator's items one at a time
_FOR_RUN_TIME: dict[object, Callable[..., object]] = {
    **_ARITHMETIC,
    range: Range.of,
    **{function: function for function in (len, reversed, list, tuple, slice, partial, *_LAZY)},
}


def _drained(argument: object) -> object:
    """Only its items tell whether an iterator holds run-time values."""
    if not isinstance(argument, OneShot) or argument.is_constant:
        return argument
    items = list(constant_items(argument))
    argument.abandon()
    return items


def _are_numbers(value: object) -> bool:
    return (
        all(map(_are_numbers, value)) and len(value) > 0
        if isinstance(value, list | tuple)
        else is_number(value)
    )


@dataclass(frozen=True)
class Function:
    """A Python function as the interpreter calls it."""

    node: ast.FunctionDef | ast.Lambda
    file: str
    signature: inspect.Signature
    outer: Callable[[], Mapping[str, object]]

    @classmethod
    def of(cls, function: FunctionType) -> "Function":
        code = function.__code__
        cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
        names = ChainMap({name: cell.cell_contents for name, cell in cells}, function.__globals__)
        signature = inspect.signature(function, follow_wrapped=False)
        return cls(definition_of(code), code.co_filename, signature, lambda: names)

    def __call__(self, *arguments: object, **keywords: object) -> object:
        out = builder()
        if len(out.places) > _MAX_CALL_DEPTH:
            raise SimtError("calls nest too deeply: each is inlined", cure="turn the recursion into a loop")
        bound = self.signature.bind(*arguments, **keywords)
        bound.apply_defaults()
        variables = {name: held(value, name) for name, value in bound.arguments.items()}
        frame = Interpreter(variables | {RUNNING: True, LOOPING: True, CALLED: True}, self)
        frame.local_names = local_names(self.node)
        with out.setting(places=[*out.places, Place(self.file, self.node.lineno)], target=""):
            if isinstance(self.node, ast.Lambda):
                return frame.value(self.node.body)
            frame.run(self.node.body)
        result = refuse_unset("the function's result", frame.variables.get(RESULT))
        if (
            result is not None
            and frame.variables[CALLED] is not False
            and not _always_returns(self.node.body)
        ):
            raise SimtError(f"{self.node.name} may end without a result", cure="end it with a `return`")
        return result


def _always_returns(body: list[ast.stmt]) -> bool:
    last = body[-1] if body else None
    if isinstance(last, ast.If):
        return _always_returns(last.body) and _always_returns(last.orelse)
    return isinstance(last, ast.Return)


def _is_interpreted(function: object) -> TypeGuard[FunctionType]:
    return isinstance(function, FunctionType) and function not in PRIMITIVES and not is_library(function)


def frozen(function: Callable[..., object]) -> Callable[..., object]:
    """`function` for calling later, with the variables around it, and around its helpers, as they are now."""
    copies: dict[int, Function] = {}

    def freeze(inner: Function) -> Function:
        if id(inner) not in copies:
            names = dict(inner.outer())
            copies[id(inner)] = replace(inner, outer=lambda: names)
            names |= {name: freeze(each) for name, each in names.items() if isinstance(each, Function)}
        return copies[id(inner)]

    if isinstance(function, Function):
        return freeze(function)
    if isinstance(function, MethodType):
        return partial(frozen(function.__func__), function.__self__)
    if isinstance(function, partial):
        return partial(frozen(function.func), *function.args, **function.keywords)
    return Function.of(function) if _is_interpreted(function) else function


class Interpreter(Evaluator):
    def __init__(self, variables: Variables, function: Function) -> None:
        super().__init__(variables, function.outer)
        self._function = function
        self._arguments = list(variables.values())

    def inner(self) -> "Interpreter":
        return Interpreter({}, replace(self._function, outer=self._visible))

    def _visible(self) -> Mapping[str, object]:
        return ChainMap(self.variables, self.outer())  # type: ignore[arg-type]

    def call(self, function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        if isinstance(function, partial):
            return self.call(function.func, [*function.args, *arguments], function.keywords | keywords)
        if not isinstance(function, Function | type) and _is_interpreted(type(function).__call__):
            function = function.__call__
        if isinstance(function, MethodType):
            function, arguments = function.__func__, [function.__self__, *arguments]
        if _is_interpreted(function):
            function = Function.of(function)
        name = getattr(function, "__name__", describe(function))
        if function is print:
            return messages.show(*arguments, **keywords)
        is_ours = isinstance(function, Function | ElementType) or (
            isinstance(function, FunctionType) and function in PRIMITIVES
        )
        if not any(function is each for each in _LAZY):
            arguments = [_drained(each) for each in arguments]
        if is_ours:
            return function(*arguments, **keywords)
        given = [*arguments, *keywords.values()]
        if is_run_time := has_run_time_part(given):
            if function not in _FOR_RUN_TIME:
                cure = "use the functions of simt.lang, or write it as a Python function of those"
                raise SimtError(f"{name}() cannot take run-time values", cure=cure)
            function = _FOR_RUN_TIME[function]
        elif any(function is each for each in _ARITHMETIC) and _are_numbers(arguments) and not keywords:
            function = _ARITHMETIC[function]
        owner = getattr(function, "__self__", None)
        with unchanged(name, () if is_run_time or has_run_time_part(owner) else (owner, *given)):
            result = function(*arguments, **keywords)
        is_new_iterator = isinstance(result, Iterator) and not isinstance(result, OneShot)
        return OneShot(result, is_constant=not is_run_time) if is_new_iterator else result

    def run(self, statements: Sequence[ast.stmt]) -> None:
        for position, statement in enumerate(statements):
            if isinstance(running := self.variables[RUNNING], Scalar):
                rest = statements[position:]
                return self.when(running, RUNNING, lambda: self.run(rest))  # noqa: B023
            if not running:
                return None
            self._run_one(statement)
        return None

    def when(self, flag: Scalar, name: str, body: Arm) -> None:
        """Run `body` in the threads in which the flag `name` is still set."""

        def taken() -> None:
            self.variables |= {name: True, RUNNING: True, LOOPING: True, CALLED: True}
            with builder().setting(is_conditional=True):
                body()

        branch(self, flag, taken, lambda: self.variables.update({name: False}))

    def _run_one(self, statement: ast.stmt) -> None:
        out = builder()
        handler = getattr(self, f"_{type(statement).__name__.lower()}", unsupported)
        with out.setting(places=[*out.places[:-1], Place(self._function.file, statement.lineno)]):
            try:
                handler(statement)
            except SimtError as error:
                raise SimtError(error.cause, error.place or str(out.place), error.cure) from None
            except Exception as error:
                cause = f"{type(error).__name__}: {error}"
                raise SimtError(cause, str(out.place), "correct the kernel at that line") from error

    def bind(self, target: ast.expr, value: object) -> None:
        if isinstance(target, ast.Name):
            self.variables[target.id] = held(value, target.id)
        elif isinstance(target, ast.Tuple | ast.List):
            items = list(constant_items(value))
            if len(items) != len(target.elts):
                raise SimtError(
                    f"{len(items)} values cannot fill {len(target.elts)} names", cure="make them agree"
                )
            for each, item in zip(target.elts, items, strict=True):
                self.bind(each, item)
        elif isinstance(target, ast.Subscript):
            self._store(target, self.value(target.value), self.value(target.slice), value)
        else:
            unsupported(target)

    def _store(self, target: ast.Subscript, container: object, key: Any, value: object) -> None:
        if isinstance(container, Tile):
            gathers.write(container, key, value)
            return
        root = target.value
        while isinstance(root, ast.Subscript):
            root = root.value
        name = root.id if isinstance(root, ast.Name) else ""
        if (
            not isinstance(container, list)
            or name not in self.variables
            or name in self._function.signature.parameters
        ):
            cure = "assign to a tile, or to a list made in this function; a helper can return a new list"
            raise SimtError(f"a kernel cannot assign into {ast.unparse(target.value)}", cure=cure)
        self._refuse_shared(target.value, container)
        items = list(container)
        items[key] = held(value, name)
        self.bind(target.value, items)

    def _refuse_shared(self, node: ast.expr, value: object) -> None:
        refuse_shared(ast.unparse(node), value, (self.variables, self._arguments, *self.outer().values()))

    def _named_value(self, target: ast.expr, node: ast.expr) -> object:
        """The value of `node`. A shared tile made on the way takes the target's name."""
        if (
            isinstance(target, ast.Tuple)
            and isinstance(node, ast.Tuple)
            and len(target.elts) == len(node.elts)
        ):
            return tuple(map(self._named_value, target.elts, node.elts))
        with builder().setting(target=target.id if isinstance(target, ast.Name) else ""):
            return self.value(node)

    def _assign(self, node: ast.Assign) -> None:
        value = self._named_value(node.targets[0], node.value)
        for target in node.targets:
            self.bind(target, value)

    def _annassign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self.bind(node.target, self._named_value(node.target, node.value))

    def _augassign(self, node: ast.AugAssign) -> None:
        name, target = OPERATORS[type(node.op)], node.target
        if isinstance(target, ast.Subscript):
            container, key = self.value(target.value), self.value(target.slice)
            old = gathers.read(container, key) if isinstance(container, Tile) else container[key]
        else:
            container, old = None, self.value(target)
        self._refuse_shared(target, old)
        new = operate(name, old, self.value(node.value))
        if isinstance(old, Expression) and not isinstance(container, Tile):
            old.retire()
        if isinstance(old, View):
            old[...] = new
        elif isinstance(target, ast.Subscript):
            self._store(target, container, key, new)
        else:
            self.bind(target, new)

    def _expr(self, node: ast.Expr) -> None:
        self.value(node.value)

    def _pass(self, node: ast.Pass) -> None:
        pass

    def _assert(self, node: ast.Assert) -> None:
        holds = truth(self.value(node.test))
        source = ast.unparse(node.test)
        marks_a_path = isinstance(node.test, ast.Constant) and builder().is_conditional  # `assert False`
        if isinstance(holds, RunTime) or marks_a_path:
            messages.check(holds, lambda: self.value(node.msg), source)
        elif not holds:
            message = self.value(node.msg)
            cause = (
                str(message) if message and not has_run_time_part(message) else f"`{source}` does not hold"
            )
            raise SimtError(cause, cure="change the parameters or the machine so that it holds")

    def _if(self, node: ast.If) -> None:
        condition = truth(self.value(node.test))
        with builder().setting(is_conditional=builder().is_conditional or isinstance(condition, RunTime)):
            branch(self, condition, lambda: self.run(node.body), lambda: self.run(node.orelse))

    def _for(self, node: ast.For | ast.While) -> None:
        if node.orelse:
            raise SimtError("a kernel's loop cannot have an `else`", cure="set a flag before the `break`")
        run_loop(self, node)

    _while = _for

    def _break(self, node: ast.Break) -> None:
        self.variables |= {RUNNING: False, LOOPING: False}

    def _continue(self, node: ast.Continue) -> None:
        self.variables[RUNNING] = False

    def _return(self, node: ast.Return) -> None:
        if self.run_time_loops:
            cure = "keep the result in a variable, and `break`; leave a block with `continue`"
            raise SimtError("a kernel cannot return from inside a run-time loop", cure=cure)
        result = held(self.value(node.value), "result")
        self.variables |= {RESULT: result, RUNNING: False, LOOPING: False, CALLED: False}

    def _with(self, node: ast.With, position: int = 0) -> None:
        if position == len(node.items):
            return self.run(node.body)
        item = node.items[position]
        manager = self.value(item.context_expr)
        if isinstance(manager, WarpGroup) and not item.optional_vars:
            return run_group(self, manager, lambda: self._with(node, position + 1))
        if not isinstance(manager, AbstractContextManager) or item.optional_vars:
            raise SimtError(
                "a kernel's `with` takes stage() or warp_group(), and no `as`", cure="use one of them"
            )
        manager.__enter__()
        self._with(node, position + 1)
        manager.__exit__(None, None, None)  # it never sees a refusal, which it could swallow
        return None

    def _lambda(self, node: ast.Lambda | ast.FunctionDef) -> Function:
        spec, kinds = node.args, inspect.Parameter
        if spec.vararg or spec.kwarg or getattr(node, "decorator_list", None):
            unsupported(node)
        positional = [*spec.posonlyargs, *spec.args]
        defaults = [*[None] * (len(positional) - len(spec.defaults)), *spec.defaults, *spec.kw_defaults]
        parameters = [
            inspect.Parameter(
                each.arg,
                kinds.POSITIONAL_OR_KEYWORD if each in positional else kinds.KEYWORD_ONLY,
                default=kinds.empty if default is None else self.value(default),
            )
            for each, default in zip((*positional, *spec.kwonlyargs), defaults, strict=True)
        ]
        return Function(node, self._function.file, inspect.Signature(parameters), self._visible)

    def _functiondef(self, node: ast.FunctionDef) -> None:
        self.variables[node.name] = self._lambda(node)
