"""Reads a TOML table into a dataclass, checking each value as a config's is, by its field's annotation."""

import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, fields, is_dataclass
from enum import EnumType
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

from simt.support.errors import SimtError, suggest
from simt.target.keys import Choice, Flag, Key

_Record = TypeVar("_Record")


def read_record(record: type[_Record], table: Mapping[str, Any], place: str, prefix: str = "") -> _Record:
    known = {field.name: field for field in fields(record)}  # type: ignore[arg-type]
    for name in sorted(table.keys() - known.keys()):
        raise SimtError(f"unknown key '{prefix}{name}'", place, suggest(name, known))
    for name, field in known.items():
        if name not in table and field.default is MISSING:
            raise SimtError(f"the key '{prefix}{name}' is missing", place, "give it a value")
    return record(**{name: _read(known[name].type, table[name], prefix + name, place) for name in table})


def _read(hint: Any, value: Any, name: str, place: str) -> Any:
    def require(holds: bool, allowed: str) -> None:
        if not holds:
            raise SimtError(f"{name} cannot be {reprlib.repr(value)}", place, f"use {allowed}")

    def parse(key: Key) -> Any:
        require(key.parse(value) is not None, key.allowed)
        return key.parse(value)

    origin, parts = get_origin(hint), get_args(hint)
    if origin is Annotated and isinstance(parts[1], Key):
        return parse(parts[1])
    if origin is Annotated:
        items = _read(parts[0], value, name, place)
        require(len(items) <= parts[1], f"at most {parts[1]} entries")
        return items
    if origin in (Union, UnionType):  # something or None, or else a number or a pair
        is_pair = isinstance(value, list) and get_origin(parts[1]) is tuple
        return _read(parts[is_pair], value, name, place)
    if origin is tuple:
        require(isinstance(value, list) and len(value) == len(parts), f"a list of {len(parts)}")
        return tuple(_read(part, item, name, place) for part, item in zip(parts, value, strict=True))
    if origin is Sequence:
        require(isinstance(value, list), "a list")
        return tuple(_read(parts[0], item, name, place) for item in value)
    if origin is Mapping:
        require(isinstance(value, dict), "a table")
        return {
            _read(parts[0], key, f"a key of {name}", place): _read(parts[1], item, f"{name}.{key}", place)
            for key, item in value.items()
        }
    if isinstance(hint, EnumType):
        members: dict[str, Any] = {key.lower().replace("_", "-"): hint[key] for key in hint.__members__}
        return members[parse(Choice(tuple(members), name))]
    if hint is bool:
        return parse(Flag(name))
    if isinstance(hint, type) and is_dataclass(hint):
        require(isinstance(value, dict), "a table")
        return read_record(hint, value, place, f"{name}.")
    require(isinstance(value, str), "text in quotes")
    return value
