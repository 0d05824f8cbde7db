"""A resolved machine description."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from simt.target.config.unused import unused_keys

FORMAT = 1


class Config(Mapping[str, Any]):
    """A machine, as a read-only mapping with dotted keys such as `"smem.size_kib"`. `load_config` makes one.

    Two configs are equal when their values are, whatever their names.
    """

    __slots__ = ("_chosen", "_description", "_name", "_values")

    def __init__(
        self, values: Mapping[str, Any], *, name: str, description: str = "", _chosen: Iterable[str] = ()
    ) -> None:
        self._chosen = tuple(dict.fromkeys(_chosen))  # the keys that the user has set
        self._values = dict(values)
        self._name = name
        self._description = description

    @property
    def name(self) -> str:
        return self._name

    @property
    def description(self) -> str:
        return self._description

    @property
    def notes(self) -> list[dict[str, Any]]:
        """A run's note on each key that the user has set, and that has no effect on this machine."""
        return [
            {"kind": "unused-key", "message": f"{key} has no effect on this machine: {why}"}
            for key, why in unused_keys(self._chosen, self)
        ]

    def to_dict(self) -> dict[str, Any]:
        """Every key with the name and description, ready for JSON. `load_config` takes it back."""
        return {"format": FORMAT, "name": self._name, "description": self._description, **self._values}

    def __getitem__(self, key: str) -> Any:
        return self._values[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __eq__(self, other: object) -> bool:
        return self._values == other._values if isinstance(other, Config) else super().__eq__(other)

    def __hash__(self) -> int:
        return hash(frozenset(self._values.items()))

    def __repr__(self) -> str:
        return f"<Config {self._name}>"
