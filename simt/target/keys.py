"""The kinds of config key, and how each reads a value."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple


@dataclass(frozen=True)
class Integer:
    low: int
    high: int
    doc: str
    power_of_two: bool = False

    @property
    def allowed(self) -> str:
        return f"{'a power of two' if self.power_of_two else 'a whole number'} from {self.low} to {self.high}"

    def parse(self, value: object) -> int | None:
        number = _number(value)
        if number is None or not self.low <= number <= self.high or number != int(number):
            return None
        return None if self.power_of_two and int(number).bit_count() > 1 else int(number)


@dataclass(frozen=True)
class Choice:
    choices: tuple[str, ...]
    doc: str

    @property
    def allowed(self) -> str:
        return "one of " + ", ".join(self.choices)

    def parse(self, value: object) -> str | None:
        text = value.strip().lower() if isinstance(value, str) else None
        return text if text in self.choices else None


@dataclass(frozen=True)
class Flag:
    doc: str
    allowed = "true or false"

    def parse(self, value: object) -> bool | None:
        return {"true": True, "1": True, "false": False, "0": False}.get(str(value).strip().lower())


# `parse` takes a typed value or command-line text, and gives None for anything that is not `allowed`.
Key = Integer | Choice | Flag


class Rule(NamedTuple):
    """A condition on several keys. `holds` takes their values in order; `need` says what it asks for."""

    keys: tuple[str, ...]
    holds: Callable[..., bool]
    need: str

    def broken_by(self, values: Mapping[str, Any]) -> bool:
        return not self.holds(*(values[key] for key in self.keys))


class KeyDoc(NamedTuple):
    key: str
    allowed: str
    doc: str


def _number(value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, str | Real):
        return None
    try:
        return int(value, 16) if isinstance(value, str) and "x" in value.lower() else float(value)
    except (ValueError, OverflowError):
        return None
