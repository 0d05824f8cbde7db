"""Readable names for C++ symbols."""

import re

_PREFIX = re.compile(r"_Z(N[rVK]*)?")
_LENGTH = re.compile(r"L?([1-9][0-9]{0,3})")


def plain_name(symbol: str) -> str:
    """A mangled name as the source spells it, without parameters or template arguments.

    Other names, and those too intricate to shorten safely (operators, lambdas, templates' members), are kept.
    """
    prefix = _PREFIX.match(symbol)
    if not prefix:
        return symbol
    nested, position = bool(prefix[1]), prefix.end()
    parts = []
    while length := _LENGTH.match(symbol, position):
        position = length.end() + int(length[1])
        parts.append(symbol[length.end() : position])
        if not nested:
            break
    if not parts or position > len(symbol) or (nested and not symbol.startswith("E", position)):
        return symbol
    return "::".join(part for part in parts if not part.startswith("_GLOBAL__N"))
