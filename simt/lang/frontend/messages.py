"""`print` and `assert` at run time, through the SDK's printf."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from simt.lang.frontend.builder import builder
from simt.lang.frontend.control import Scope, branch
from simt.lang.frontend.numbers import RunTime, value_of
from simt.lang.frontend.selections import describe
from simt.lang.frontend.tiles import Tile
from simt.lang.ir.arithmetic import apply, both, held_as, select
from simt.lang.ir.statements import Routine
from simt.lang.ir.values import Operator, Spread, Value, kind_of, plain, spread_of
from simt.support.errors import SimtError

_SPEC = re.compile(r"(\+?0?\d{0,2})(?:([dx]?)|((?:\.\d{1,2})?[efg]))")  # those that mean the same to printf


@dataclass(frozen=True)
class Text:
    """Text with run-time numbers in it, as printf takes it."""

    form: str
    arguments: tuple[Value | str, ...] = ()


def _number_text(value: Value, spec: str) -> Text:
    kind, match = kind_of(value), _SPEC.fullmatch(spec)
    if not match or (kind == "f32" and spec and not match[3]):
        cure = "use one such as 5d, 08x, .3f, .2e or g"
        raise SimtError(f"a run-time {kind} cannot have the format {spec!r}", cure=cure)
    if match[3]:
        return Text(f"%{spec}", (held_as(value, "f32"),))
    if kind == "f32":  # nine digits tell any two apart
        is_whole = apply(Operator.EQ, apply(Operator.FLOOR, value), value)
        needs_point = both(is_whole, apply(Operator.LT, apply(Operator.ABS, value), 1e9))
        return Text("%.9g%.*s", (value, select(needs_point, 2, 0), ".0"))
    if kind == "bool" and not spec:
        return Text("%.*s%.*s", (select(value, 4, 0), "True", select(value, 0, 5), "False"))
    return Text(f"%{match[1]}{'x' if match[2] == 'x' else 'u' if kind == 'u32' else 'd'}", (plain(value),))


def text_of(value: object, spec: str = "") -> Text | str:
    if isinstance(value, RunTime):
        return _number_text(value_of(value), spec)
    if isinstance(value, Tile):
        raise SimtError(f"text cannot hold {describe(value)}", cure="index an element, or use debug_tile()")
    if type(value) in (list, tuple) and isinstance(value, list | tuple):
        items = [text_of(each) for each in value]
        if any(isinstance(each, Text) for each in items):
            opening, closing = "[]" if isinstance(value, list) else "()"
            return joined([opening, joined(items, ", "), closing])
    return value if isinstance(value, Text) else format(value, spec)


def _as_text(part: Text | str) -> Text:
    return part if isinstance(part, Text) else Text(part.replace("%", "%%"))


def joined(parts: Iterable[Text | str], separator: str = "") -> Text | str:
    parts = list(parts)
    if all(isinstance(part, str) for part in parts):
        return separator.join(map(str, parts))
    texts = [_as_text(part) for part in parts]
    form = _as_text(separator).form.join(text.form for text in texts)
    return Text(form, tuple(argument for text in texts for argument in text.arguments))


def _refuse_in_element(what: str) -> None:
    if builder().elements is not None:
        raise SimtError(f"{what} cannot be part of one element's function", cure="do it beforehand")


def show(*values: object, sep: str = " ", end: str = "\n", flush: bool = False) -> None:
    """`print`. Where all threads would say the same, only the first does."""
    _refuse_in_element("print")
    out, text = builder(), _as_text(joined([joined(map(text_of, values), sep), end]))
    spread = max(out.spread, spread_of(*(each for each in text.arguments if not isinstance(each, str))))
    with out.only_if(spread != Spread.BLOCK or apply(Operator.EQ, out.thread, 0)):
        out.add(Routine("vx_printf", (text.form, *text.arguments), place=out.place))


def check(holds: RunTime | bool, message: Callable[[], object], source: str) -> None:
    """`assert`. A message with run-time numbers comes on a line of its own, before the verdict."""
    _refuse_in_element("an assertion of run-time values")
    out = builder()

    def explain() -> None:
        nonlocal source
        text = text_of(told) if (told := message()) is not None else source
        if isinstance(text, Text):
            show(text)
        else:
            source = text

    branch(Scope(), holds, lambda: None, explain)
    arguments = (source, Path(out.place.file).name, out.place.line, value_of(holds))
    out.add(Routine("SIMT_ASSERT_", arguments, place=out.place))
