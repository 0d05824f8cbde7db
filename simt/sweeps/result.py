"""The result of a sweep."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simt.support.arrays import FilePath
from simt.sweeps.formats import read_table
from simt.sweeps.plot import save_plot
from simt.sweeps.rows import SEAL, Row, columns_of, is_label


@dataclass(frozen=True, kw_only=True, repr=False)
class Sweep:
    """What `simt.sweep` and `simt.open_sweep` return: a row for each point, all with the same keys."""

    rows: Sequence[Mapping[str, Any]]
    reused: int = 0

    @property
    def axes(self) -> list[str]:
        """The columns in which the points differ."""
        labels = filter(is_label, self.rows[0] if self.rows else ())
        return [name for name in labels if len({row[name] for row in self.rows}) > 1]

    @property
    def ok(self) -> bool:
        """Whether there are points, and every one ran to its end and passed."""
        return bool(self.rows) and all(row["status"] == "ok" for row in self.rows)

    def plot(self, file: FilePath, *, x: str | None = None, y: str | None = None) -> None:
        """Draw the column `y` against the axis `x`, to a .png, .svg or .pdf file."""
        save_plot(self.rows, self.axes, Path(file), x, y)

    def __repr__(self) -> str:
        return f"<Sweep: {sum(row['status'] == 'ok' for row in self.rows)} of {len(self.rows)} points ok>"


def sweep_of(rows: Sequence[Row], reused: int = 0) -> Sweep:
    columns = [name for name in columns_of(rows) if name != SEAL]
    return Sweep(rows=[{name: row.get(name) for name in columns} for row in rows], reused=reused)


def open_sweep(file: FilePath) -> Sweep:
    """The table that a sweep wrote, or has written so far."""
    stored = read_table(Path(file))
    if stored.damage:
        raise stored.damage
    return sweep_of(stored.rows)
