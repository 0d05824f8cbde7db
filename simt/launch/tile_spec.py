"""A tile as a kernel names it: where it lies, and what it should hold."""

import math
import numbers
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from simt.support.arrays import Array, Mask, check_size, shape_text
from simt.support.errors import SimtError
from simt.support.packing import packed_size
from simt.target.addresses import ADDRESS_SPACE

_TILE_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}")
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def check_tile_name(name: str, place: str = "") -> None:
    """A tile's name is also its file's name, so it must be a plain one on every system."""
    if not _TILE_NAME.fullmatch(name) or _WINDOWS_DEVICE.fullmatch(name):
        raise SimtError(
            f"{name!r} cannot name a tile",
            place,
            "use up to 100 letters, digits, '_', '.' and '-', starting with a letter, a digit or '_'",
        )


@dataclass(frozen=True)
class Tolerance:
    """An element may be off by `absolute` plus `relative` times the expected tile's scale."""

    relative: float | None = None  # None: the default for the tile's type
    absolute: float = 0.0

    def __post_init__(self) -> None:
        for value in (self.relative, self.absolute):
            if value is not None and not (isinstance(value, numbers.Real) and 0 <= value < math.inf):
                raise SimtError(f"{value} cannot be a tolerance", cure="give a finite number, 0 or more")

    def overridden(self, relative: float | None, absolute: float | None) -> "Tolerance":
        """With what the user gave in place of these. A `relative` of 0 alone asks for equal bits."""
        if absolute is None:
            absolute = 0.0 if relative == 0 else self.absolute
        return Tolerance(self.relative if relative is None else relative, absolute)


@dataclass(frozen=True, eq=False)
class Expected:
    """A reference's values for a tile, where the problem itself leaves a right kernel some freedom."""

    values: Array
    atol: float = 0.0  # allowed on top of the kernel's tolerance
    may_be_nan: Mask | None = None  # elements for which a NaN is right too
    is_exact: bool = False  # the kernel's tolerance does not apply

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.values, dtype)


@dataclass(frozen=True)
class TileSpec:
    """A named, row-major array to read from memory after the run, and what it should hold."""

    name: str
    address: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    expected: Array | None = None
    tolerance: Tolerance = Tolerance()
    may_be_nan: Mask | None = None
    by_rows: bool = False  # as `stored_type` gives it

    def __post_init__(self) -> None:
        check_tile_name(self.name)
        what = f"tile '{self.name}' ({shape_text(self.shape)})"
        if not 1 <= len(self.shape) <= 32 or min(self.shape) < 1:
            raise SimtError(f"{what} has an unusable shape", cure="give 1 to 32 sizes, each at least 1")
        check_size(max(self.size, math.prod(self.shape)), what, "dump a smaller part")
        if not 0 <= self.address <= ADDRESS_SPACE - self.size:
            raise SimtError(
                f"{what} runs past the 32-bit address space",
                f"{self.address:#x}, {self.size:,} bytes",
                "give a lower address or a smaller shape",
            )

    @property
    def size(self) -> int:
        return packed_size(self.dtype, self.shape, self.by_rows, f"tile '{self.name}'")
