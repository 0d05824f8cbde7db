"""Which instructions a trace lists."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from simt.support.errors import SimtError, suggest

DEFAULT_LIMIT = 200_000
_HUGE = 1 << 62
_KEYS = ("cycles", "core", "warp", "stage", "limit")
_RANGE = re.compile(r"([^:]*):([^:]*)")


@dataclass(frozen=True)
class TraceFilter:
    cycles: range
    cores: frozenset[int]
    warps: frozenset[int]
    stages: frozenset[str]  # empty for all
    limit: int


def parse_filter(
    given: Mapping[str, object], config: Mapping[str, Any], stages: Sequence[str]
) -> TraceFilter:
    for key in given:
        if key not in _KEYS:
            raise SimtError(f"a trace cannot be filtered by '{key}'", cure=suggest(str(key), _KEYS))
    wanted = [str(stage) for stage in _items(given["stage"])] if "stage" in given else []
    for stage in wanted:
        if stage not in stages:
            cure = suggest(stage, stages) if stages else "mark one with SIMT_STAGE_START and SIMT_STAGE_END"
            raise SimtError(f"the program has no stage '{stage}'", "the trace's filter", cure)
    return TraceFilter(
        cycles=_span("cycles", given.get("cycles", ":"), _HUGE),
        cores=_members("core", given.get("core", ":"), config["clusters"] * config["cores"]),
        warps=_members("warp", given.get("warp", ":"), config["warps"]),
        stages=frozenset(wanted),
        limit=_number("limit", given.get("limit", DEFAULT_LIMIT)),
    )


def _items(value: object) -> list[object]:
    if isinstance(value, str):
        return [item.strip() for item in value.split(",")]
    return list(value) if isinstance(value, list | tuple | set | frozenset) and value else [value]


def _number(key: str, value: object) -> int:
    try:
        number = float(str(value))
    except ValueError:
        number = -1
    if not 0 <= number <= _HUGE or number % 1:
        raise SimtError(f"'{value}' is not a whole number", f"the trace's filter, {key}", "give 0 or more")
    return int(number)


def _span(key: str, value: object, end: int) -> range:
    """A number, or a range that leaves out its end as Python's do."""
    if isinstance(value, range) and value.step == 1:
        value = f"{value.start}:{value.stop}"
    if ends := _RANGE.fullmatch(str(value)):
        span = range(_number(key, ends[1] or 0), _number(key, ends[2] or end))
    else:
        span = range(_number(key, value), _number(key, value) + 1)
    if not span or span.stop > end:
        cure = (
            "write FIRST:END, such as 1000:2000" if end == _HUGE else f"the machine has {key}s 0 to {end - 1}"
        )
        raise SimtError(f"cannot trace {key}={value}", "the trace's filter", cure)
    return span


def _members(key: str, value: object, count: int) -> frozenset[int]:
    return frozenset(number for item in _items(value) for number in _span(key, item, count))
