"""A kernel's parameters: declared by a function's signature, given as text or as values."""

import inspect
import numbers
import types
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from simt._errors import SimtError, suggest

_TRUTH = {"true": True, "yes": True, "on": True, "1": True}
_TRUTH |= {"false": False, "no": False, "off": False, "0": False}
_WANTED = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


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
            value = _from_text(given, self.type) if isinstance(given, str) else _from_value(given, self.type)
        except (KeyError, ValueError):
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


def _from_text(text: str, kind: type) -> object:
    if kind is bool:
        return _TRUTH[text.lower()]
    if kind is int:
        return int(text, 16 if "x" in text.lower() else 10)
    return kind(text)


def _from_value(value: object, kind: type) -> object:
    if isinstance(value, bool | np.bool_):
        fits = kind is bool
    elif isinstance(value, numbers.Integral):
        fits = kind in (int, float)
    else:
        fits = kind is float and isinstance(value, numbers.Real)
    if not fits:
        raise ValueError(value)
    return kind(value)


def declared_parameters(function: Callable[..., object], place: str) -> list[Parameter]:
    """The keyword-only parameters of `function`."""
    signature = inspect.signature(function, eval_str=True)
    return [_declared(p, place) for p in signature.parameters.values() if p.kind is p.KEYWORD_ONLY]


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


def refuse_unknown(what: str, given: Iterable[str], known: Mapping[str, object], kernel: str) -> None:
    for name in given:
        if name not in known:
            raise SimtError(f"{kernel} has no {what} '{name}'", cure=suggest(name, known))
