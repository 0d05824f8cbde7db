"""Copies of an engine function in which some fields of the state are constants.

Each call compares those fields with the constants, and takes the first copy that fits, or else the function
itself. So a copy can change how long a run takes, and nothing else.
"""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any, NamedTuple, TypeVar, cast, get_args

from llvmlite import ir

from simt.engine.native.compiler import Builder, _Callable, emit_call, outlined
from simt.engine.native.layout import Struct
from simt.engine.native.types import FOLDED, INT, load_value

State = TypeVar("State", bound=Struct)


class FoldedCopy(NamedTuple):
    original: str
    constants: dict[str, int]  # by the name in `FOLDED`
    sharing: tuple[str, ...]


COPIES: dict[str, FoldedCopy] = {}  # by symbol


def _mentions(annotation: Any, struct: type[Struct]) -> bool:
    return annotation is struct or any(_mentions(inner, struct) for inner in get_args(annotation))


def _subclasses(base: type) -> list[type]:
    children: list[type] = base.__subclasses__()
    return [each for direct in children for each in (direct, *_subclasses(direct))]


def _find(root: type[Struct], path: str) -> tuple[type[Struct], str, int]:
    """The struct that has a nested field, the field's name there, and its offset in the root."""
    *outer, name = path.split(".")
    owner, offset = root, 0
    for step in outer:
        offset, owner = offset + owner.layout[step].offset, owner.layout[step].annotation
        fields = (field for each in _subclasses(Struct) for field in getattr(each, "layout", {}).values())
        if sum(_mentions(field.annotation, owner) for field in fields) > 1:
            raise TypeError(f"{path} cannot be folded: another {owner.__name__} may have another value")
    return owner, name, offset + owner.layout[name].offset


def _has_values(builder: Builder, state: Any, root: type[Struct], values: Mapping[str, int]) -> Any:
    fits = ir.IntType(1)(1)
    for path, wanted in values.items():
        owner, name, offset = _find(root, path)
        value = load_value(builder, builder.gep(state, [INT(offset)]), owner.layout[name].annotation)
        fits = builder.and_(fits, builder.icmp_signed("==", value, value.type(int(wanted))))
    return fits


def specialised(
    *choices: Mapping[str, int], sharing: tuple[str, ...] = ()
) -> Callable[[Callable[[State], None]], Callable[[State], None]]:
    """An outlined function with a copy for each choice of values, whose keys are paths such as `l2.ways`.

    The host must not change these fields while the function runs, and compiled code cannot.
    What it calls is copied too, but for rare functions, and outlined ones in the packages of `sharing`.
    """

    def declare(function: Callable[[State], None]) -> Callable[[State], None]:
        general = cast(_Callable, outlined(function))
        root = general.signature.args[0].struct
        symbols = {f"{general.__name__}.{number}": values for number, values in enumerate(choices)}
        for symbol, values in symbols.items():
            COPIES[symbol] = copy = FoldedCopy(general.__name__, {}, sharing)
            for path, value in values.items():
                owner, name, _ = _find(root, path)
                copy.constants[FOLDED.setdefault((owner, name), f"folded.{path}")] = int(value)

        def lower(context: Any, builder: Builder, signature: Any, arguments: Any) -> Any:
            with ExitStack() as nesting:
                for symbol, values in symbols.items():
                    branches = builder.if_else(_has_values(builder, arguments[0], root, values))
                    fitting, otherwise = nesting.enter_context(branches)
                    with fitting:
                        emit_call(context, builder, symbol, signature, arguments)
                    nesting.enter_context(otherwise)
                general.lower(context, builder, signature, arguments)
            return context.get_dummy_value()

        return cast(Callable[[State], None], _Callable(function, lower))

    return declare
