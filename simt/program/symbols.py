"""Which symbol a name means, where several have it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from simt.program.names import plain_name
from simt.program.program import Symbol
from simt.target.sdk import SDK


class Definition(NamedTuple):
    name: str
    symbol: Symbol
    is_label: bool  # the others are constants
    is_global: bool
    file: str  # of a local symbol, if the ELF file says


def name_symbols(definitions: Sequence[Definition]) -> tuple[dict[str, Symbol], dict[str, tuple[str, ...]]]:
    """The symbols by name, and for each name that has no one meaning, what it might mean.

    A global symbol wins over local ones, and the program's own win over the statics of the SDK's runtime.
    """
    has_sdk = any(definition.name == "__simt_console" for definition in definitions)
    sdk_files = {file.name for file in (SDK / "runtime").iterdir() if has_sdk}
    bearers = defaultdict(list)
    for definition in definitions:
        for name in {definition.name, plain_name(definition.name)}:
            bearers[name].append(definition)
    symbols, namesakes = {}, {}
    for name, found in bearers.items():
        found = (
            [one for one in found if one.is_global and one.name == name]
            or [one for one in found if one.file not in sdk_files]
            or found
        )
        if exact := [one for one in found if one.name == name]:
            symbols[name] = exact[-1].symbol
        if len({one.symbol.address for one in found}) > 1:
            namesakes[name] = tuple(_spelling(one, bearers[one.name]) for one in found)
    return symbols, namesakes


def _spelling(definition: Definition, bearers: Sequence[Definition]) -> str:
    """A way to name this symbol and no other."""
    if len(bearers) == 1:
        return definition.name
    return f"{definition.symbol.address:#x}" + (f" (in {definition.file})" if definition.file else "")
