"""A kernel's parameters: declared by a function's signature, given as text or as values."""

import inspect
import numbers
import types
import typing
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from simt.support.errors import SimtError, suggest
from simt.target.keys import Flag

_FLAG = Flag("A parameter is spelt as a config key is")
_NUMBERS: dict[type, type] = {int: numbers.Integral, float: numbers.Real}
_WANTED = {bool: _FLAG.allowed, int: "a whole number", float: "a number", str: "text"}


@dataclass(frozen=True)
class Parameter:
    name: str
    type: type  # bool, int, float or str
    default: object
    choices: tuple[object, ...] = ()
    optional: bool = False

    def parse(self, given: object) -> object:
        """`given`, which is command-line text or a Python value, as this parameter's type."""
        if self.optional and (given is None or (isinstance(given, str) and given.lower() == "none")):
            return None
        try:
            value = _as_type(given, self.type)
        except (ValueError, OverflowError):
            raise SimtError(
                f"parameter '{self.name}' must be {_WANTED[self.type]}, not {given!r}",
                cure=f"its default is {self}",
            ) from None
        if self.choices and value not in self.choices:
            cure = "choose from " + ", ".join(map(str, self.choices))
            raise SimtError(f"parameter '{self.name}' cannot be {value!r}", cure=cure)
        return value

    def __str__(self) -> str:
        text = str(self.default)
        return f"{self.name}={text if isinstance(self.default, str) else text.lower()}"


def _as_type(given: object, kind: type) -> object:
    if kind is bool:
        if (truth := _FLAG.parse(given)) is not None:
            return truth
    elif isinstance(given, str):
        return int(given, 16 if "x" in given.lower() else 10) if kind is int else kind(given)
    elif isinstance(given, _NUMBERS.get(kind, ())) and not isinstance(given, bool):
        return kind(given)
    raise ValueError(given)


def evaluated(parameter: inspect.Parameter, function: Callable[..., object], place: str) -> inspect.Parameter:
    """`parameter` with its annotation as a value, which `from __future__ import annotations` leaves as text.

    Call it while `function` is being decorated: the text may name variables of the functions around it.
    """
    if not isinstance(parameter.annotation, str):
        return parameter
    function = inspect.unwrap(function)
    names: dict[str, object] = {}
    code, frame = function.__code__, inspect.currentframe()
    while frame:
        if any(constant is code for constant in frame.f_code.co_consts):
            code, names = frame.f_code, {**frame.f_locals, **names}
        frame = frame.f_back
    try:
        # One namespace, since a lambda in the text would not see separate locals.
        return parameter.replace(annotation=eval(parameter.annotation, function.__globals__ | names))
    except NameError as error:
        cure = "define it before the function, or drop `from __future__ import annotations`"
        raise SimtError(f"in the annotation of '{parameter.name}', {error}", place, cure) from error


def declared_parameters(function: Callable[..., object], place: str) -> list[Parameter]:
    """The keyword-only parameters of `function`."""
    keywords = [p for p in inspect.signature(function).parameters.values() if p.kind is p.KEYWORD_ONLY]
    return [_declared(evaluated(each, function, place), place) for each in keywords]


def _declared(parameter: inspect.Parameter, place: str) -> Parameter:
    name, default = parameter.name, parameter.default
    if default is parameter.empty:
        raise SimtError(f"parameter '{name}' has no default", place, f"give it one, as in '{name}: int = 64'")
    kind = type(default) if parameter.annotation is parameter.empty else parameter.annotation
    optional = False
    if typing.get_origin(kind) in (typing.Union, types.UnionType):
        others = [member for member in typing.get_args(kind) if member is not types.NoneType]
        if len(others) == 1:
            kind, optional = others[0], True
    choices = typing.get_args(kind) if typing.get_origin(kind) is typing.Literal else ()
    kind = type(choices[0]) if choices else kind
    if kind not in _WANTED:
        cure = "declare it as bool, int, float, str or a Literal, with or without '| None'"
        raise SimtError(f"parameter '{name}' has a type that cannot be given as text", place, cure)
    return Parameter(name, kind, default, choices, optional)


def parse_parameters(
    declared: Sequence[Parameter], given: Mapping[str, object], kernel: str
) -> dict[str, object]:
    """The `given` parameters, each as its declared type."""
    known = {parameter.name: parameter for parameter in declared}
    refuse_unknown("parameter", given, known, kernel)
    return {name: known[name].parse(value) for name, value in given.items()}


def refuse_unknown(what: str, given: Iterable[str], known: Collection[str], owner: str) -> None:
    for name in given:
        if name not in known:
            raise SimtError(f"{owner} has no {what} '{name}'", cure=suggest(name, known))
