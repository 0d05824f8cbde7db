"""The points of a sweep: every combination of the values given."""

import itertools
import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from simt.launch.job import Kernel
from simt.launch.options import JobOptions, RunOptions
from simt.launch.parameters import refuse_unknown
from simt.launch.sources import defines_as_text
from simt.support.errors import SimtError, suggest
from simt.sweeps.rows import JITTER, RESERVED, SAMPLE, Cell, Row, cell_from_text
from simt.target.config import Config, load_config, schema

MAX_POINTS = 100_000


@dataclass(frozen=True)
class GridPoint:
    index: int
    labels: Row  # the cells that say which point a row is
    config: Config
    options: dict[str, Any]  # its settings, params and defines


class _Axis(NamedTuple):
    option: str  # the option of a run that it sets
    name: str
    column: str
    values: list[object]


class SweepGrid:
    """A name that nothing knows is refused here. A bad value is left to fail its own points."""

    def __init__(self, kernel: Kernel, configs: object, wanted: JobOptions, options: RunOptions) -> None:
        self._kernel = kernel.name
        self._modes: Row = {} if options.jitter is None else {JITTER: options.jitter}
        if options.sample:
            self._modes[SAMPLE] = True
        self._axes: list[_Axis] = []
        parameters = {each.name: each for each in (*kernel.debug_parameters, *kernel.parameters)}
        refuse_unknown("parameter", wanted.params, parameters, kernel.name)
        for key, values in wanted.settings.items():
            if key not in schema.KEYS:
                raise SimtError(f"unknown config key '{key}'", cure=suggest(str(key), schema.KEYS))
            self._add("settings", key, key, values, lambda value, key=key: _setting(key, value))
        for name, values in wanted.params.items():
            self._add("params", name, self._column("p", name), values, parameters[name].parse)
        for name, values in wanted.defines.items():
            self._add("defines", name, self._column("D", name), values, _macro)
        sources = _listed("config", configs)
        self._refuse_if_huge(len(sources))
        self._configs = _labelled(sources)

    def _column(self, flag: str, name: str) -> str:
        taken = {*RESERVED, *schema.KEYS, *(axis.column for axis in self._axes)}
        return f"{flag}.{name}" if name.lower() in taken or name in taken else name

    def _add(self, option: str, name: str, column: str, given: object, parse: Callable[..., object]) -> None:
        distinct = {}
        for value in _listed(name, given):
            with suppress(SimtError):
                value = parse(value)
            distinct[repr(value)] = value
        self._axes.append(_Axis(option, name, column, list(distinct.values())))
        self._refuse_if_huge(1)

    def _refuse_if_huge(self, configs: int) -> None:
        if configs * math.prod(len(axis.values) for axis in self._axes) > MAX_POINTS:
            sizes = [f"{len(axis.values):,} {axis.name}" for axis in self._axes]
            raise _too_many(" x ".join(sizes + [f"{configs:,} configs"] * (configs > 1)))

    def __len__(self) -> int:
        return len(self._configs) * math.prod(len(axis.values) for axis in self._axes)

    def __iter__(self) -> Iterator[GridPoint]:
        combinations = itertools.product(*(axis.values for axis in self._axes))
        for index, (label, values) in enumerate(itertools.product(self._configs, combinations)):
            labels: Row = {"kernel": self._kernel, "config": label}
            options: dict[str, dict[str, object]] = {"settings": {}, "params": {}, "defines": {}}
            for axis, value in zip(self._axes, values, strict=True):
                options[axis.option][axis.name] = value
                labels[axis.column] = _cell(value)
            yield GridPoint(index, labels | self._modes, self._configs[label], options)


def _too_many(place: str) -> SimtError:
    return SimtError(f"the grid has more than {MAX_POINTS:,} points", place, "give fewer values, or split it")


def _listed(name: str, given: object) -> list[Any]:
    if isinstance(given, np.ndarray) and given.ndim == 0:
        given = given.item()
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        return [given]
    values = list(itertools.islice(given, MAX_POINTS + 1))  # it may have no end
    if len(values) > MAX_POINTS:
        raise _too_many(name)
    if not values:
        hint = "" if isinstance(given, Sized) else "; an iterator can be used only once"
        raise SimtError(f"'{name}' has no values", cure=f"give at least one{hint}")
    return [value.item() if isinstance(value, np.generic) else value for value in values]


def _setting(key: str, value: object) -> object:
    parsed = schema.KEYS[key].parse(value)
    if parsed is None and isinstance(value, str) and value.isdecimal():
        return cell_from_text(value)  # a number that is out of range still has a place on its axis
    return value if parsed is None else parsed


def _macro(value: object) -> object:
    """Whole numbers are kept as numbers, so that they sort and plot as such."""
    text = defines_as_text({"": value})[""]
    cell = cell_from_text(text)
    return cell if str(cell) == text and not isinstance(cell, bool) else text


def _cell(value: object) -> Cell:
    if value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    return str(value)


def _labelled(sources: list[Any]) -> dict[str, Config]:
    """Configs by name. Different machines of one name are told apart by their paths, or else by number."""
    loaded = [(source, load_config(source)) for source in sources]
    configs: dict[str, Config] = {}
    for number, (source, config) in enumerate(loaded, 1):
        label = config.name
        if any(other.name == label and other != config for _, other in loaded):
            label = str(source) if isinstance(source, str | os.PathLike) else f"{label} {number}"
        configs[label] = config
    return configs
