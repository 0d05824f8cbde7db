"""Turns a name, a file or a stored dictionary into a checked `Config`."""

import os
import reprlib
import tomllib
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from simt.support.errors import SimtError, suggest
from simt.support.paths import data_dir
from simt.support.reading import decode_text, read_input
from simt.target.config import schema
from simt.target.config.config import FORMAT, Config
from simt.target.keys import KeyDoc

_BASE = "radiance"
_HEADER_KEYS = ("format", "name", "description", "extends")
_MAX_FILES = 32
_MAX_KEY_PARTS = 8


def load_config(
    source: str | Path | Mapping[str, Any] = "radiance", overrides: Mapping[str, object] | None = None
) -> Config:
    """The machine that `source` describes, with `overrides` applied.

    `source` is a built-in name, a TOML file, a `Config` or the result of `Config.to_dict()`.
    The values of `overrides` may be typed, or text as on the command line.
    """
    if isinstance(source, Mapping):
        document = source.to_dict() if isinstance(source, Config) else source
        config = _resolve(document, None, ())
    elif isinstance(source, str | os.PathLike):
        config = _load(source, Path(), "", ())
    else:
        raise SimtError(f"{reprlib.repr(source)} is not a config", cure="give a name, a path or a Config")

    overridden = _checked(overrides or {}, "the overrides")
    values = {**config._values, **overridden}
    chosen = [*(source if isinstance(source, Config) else config)._chosen, *overridden]
    place = f"config {config.name}"
    if missing := [key for key in schema.KEYS if key not in values]:
        raise SimtError(f"no value for {', '.join(missing)}", place, f"set it in {_BASE}.toml")
    for rule in schema.RULES:
        if rule.broken_by(values):
            settings = " and ".join(f"{key} = {values[key]}" for key in rule.keys)
            raise SimtError(f"{rule.need}, but {settings}", place, "change " + " or ".join(rule.keys))
    return Config(
        {key: values[key] for key in schema.KEYS},
        name=config.name,
        description=config.description,
        _chosen=chosen,
    )


def config_names() -> list[str]:
    """The names of the built-in machines."""
    return sorted(path.stem for path in data_dir("configs").glob("*.toml"))


def key_docs() -> list[KeyDoc]:
    """Each key, with the values that it takes and its meaning."""
    return [KeyDoc(name, key.allowed, key.doc) for name, key in schema.KEYS.items()]


def _built_in(name: str) -> Path:
    return data_dir("configs") / f"{name}.toml"


@cache
def _load_built_in(name: str) -> Config:
    return _load_file(_built_in(name), ())


def _load(source: str | os.PathLike[str], folder: Path, place: str, children: tuple[Path, ...]) -> Config:
    """The config that a name or a path stands for. Built-in names win over files."""
    if isinstance(source, str) and source in config_names():
        return _load_built_in(source)
    path = folder / os.path.expanduser(source)  # noqa: PTH111 (Path.expanduser raises on an unknown user)
    is_bare_word = isinstance(source, str) and not any(mark in source for mark in "./\\")
    if is_bare_word and not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a long name)
        raise SimtError(
            f"unknown config {reprlib.repr(source)}", place, suggest(str(source).lower(), config_names())
        )
    return _load_file(path, children)


def _load_file(path: Path, children: tuple[Path, ...]) -> Config:
    """Load `path`, which the files `children` extend, each through the next."""
    text = decode_text(read_input(path, "config file", limit_mib=1))
    chain = (*children, path)
    if any(path.samefile(child) for child in children):
        circle = " -> ".join(link.name for link in chain)
        raise SimtError(f"configs extend each other in a circle: {circle}", str(path), "remove one 'extends'")
    if len(chain) > _MAX_FILES:
        raise SimtError(f"more than {_MAX_FILES} configs extend one another", str(path), "merge some of them")
    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        cure = 'write one setting a line, such as cores = 2 or tensor.style = "hmma"'
        raise SimtError(f"the config is not valid TOML: {error}", str(path), cure) from None
    if not document:
        raise SimtError("the config file sets nothing", str(path), f'write at least extends = "{_BASE}"')
    return _resolve(document, path, chain)


def _usual_parent(document: Mapping[str, Any]) -> str:
    """A config that was stored whole takes the keys that came later from the built-in of its own kind."""
    if not {"format", "name", "isa", "smem.scope"} <= document.keys():
        return _BASE
    return "muon" if document["isa"] == "muon" else "vortex" if document["smem.scope"] == "core" else _BASE


def _resolve(document: Mapping[str, Any], path: Path | None, chain: tuple[Path, ...]) -> Config:
    """Lay a document's values over those of the config that it extends."""
    place = str(path) if path else "the config"
    if document.get("format", FORMAT) != FORMAT:
        cause = (
            f"the config has format {reprlib.repr(document['format'])}, and this simt reads format {FORMAT}"
        )
        raise SimtError(cause, place, "upgrade simt")
    header = {"name": path.stem if path else "custom", "description": "", "extends": _usual_parent(document)}
    for key in header.keys() & document.keys():
        if not isinstance(document[key], str):
            raise SimtError(f"'{key}' must be text", place, f'write {key} = "..."')
        header[key] = document[key]

    values = _checked({key: value for key, value in document.items() if key not in _HEADER_KEYS}, place)
    chosen: list[str] = []
    if path is None or not path.samefile(_built_in(_BASE)):
        parent = _load(header["extends"], path.parent if path else Path(), place, chain)
        # A built-in or a stored config has values that nobody chose for this run.
        is_users = not path.parent.samefile(data_dir("configs")) if path else "format" not in document
        chosen = [*parent._chosen, *(key for key in values if is_users and values[key] != parent.get(key))]
        values = {**parent._values, **values}
    return Config(values, name=header["name"], description=header["description"], _chosen=chosen)


def _checked(settings: Mapping[str, object], place: str) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, given in _flatten(settings, ()):
        if name not in schema.KEYS:
            raise SimtError(f"unknown config key '{name}'", place, _cure_for_unknown(name))
        if name in values:
            raise SimtError(f"{name} is set twice", place, "keep one of the two")
        key = schema.KEYS[name]
        values[name] = key.parse(given)
        if values[name] is None:
            raise SimtError(f"{name} cannot be {reprlib.repr(given)}", place, f"use {key.allowed}")
    return values


def _flatten(settings: Mapping[str, object], prefix: tuple[str, ...]) -> Iterator[tuple[str, object]]:
    for key, value in settings.items():
        parts = (*prefix, str(key).strip())
        if isinstance(value, Mapping) and len(parts) < _MAX_KEY_PARTS and ".".join(parts) not in schema.KEYS:
            yield from _flatten(value, parts)
        else:
            yield ".".join(parts), value


def _cure_for_unknown(name: str) -> str:
    last_part = name.rpartition(".")[2]
    if last_part != name and (last_part in schema.KEYS or last_part in _HEADER_KEYS):
        return f"did you mean '{last_part}'? In a file, it goes above the first [section]"
    related = [key for key in schema.KEYS if key.startswith(f"{name}.") or key.endswith(f".{name}")]
    return suggest(name.lower(), related or [*schema.KEYS, "extends", "description"])
