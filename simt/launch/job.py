"""What the runner runs. A `Kernel` of any kind turns a `Request` into a `Job`."""

import math
import numbers
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from simt.launch.parameters import Parameter
from simt.program import Program
from simt.support.arrays import Array, Data, Mask, check_size, shape_text
from simt.support.errors import SimtError
from simt.target.addresses import ADDRESS_SPACE
from simt.target.config import Config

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

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.values, dtype)


@dataclass(frozen=True)
class Load:
    """Bytes that the host puts in memory before the run."""

    address: int
    data: bytes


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

    def __post_init__(self) -> None:
        check_tile_name(self.name)
        what = f"tile '{self.name}' ({shape_text(self.shape)})"
        if not 1 <= len(self.shape) <= 32 or min(self.shape) < 1:
            raise SimtError(f"{what} has an unusable shape", cure="give 1 to 32 sizes, each at least 1")
        check_size(self.size, what, "dump a smaller part")
        if not 0 <= self.address <= ADDRESS_SPACE - self.size:
            raise SimtError(
                f"{what} runs past the 32-bit address space",
                f"{self.address:#x}, {self.size:,} bytes",
                "give a lower address or a smaller shape",
            )

    @property
    def size(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


@dataclass(frozen=True)
class Request:
    """What the user asks of a kernel."""

    config: Config
    params: Mapping[str, object] = field(default_factory=dict)
    inputs: Mapping[str, Data] = field(default_factory=dict)
    seed: int = 0
    defines: Mapping[str, str] = field(default_factory=dict)
    include_dirs: Sequence[Path] = ()
    clang: str | None = None


@dataclass
class Job:
    """One launch: a program, the memory that it starts from, and the tiles that it leaves."""

    program: Program
    compiler: str | None = None  # the compiler's version, if simt built the program
    loads: list[Load] = field(default_factory=list)
    tiles: list[TileSpec] = field(default_factory=list)  # in the order that the kernel computes them
    params: Mapping[str, object] = field(default_factory=dict)  # every parameter, as resolved
    inputs: Mapping[str, Array] = field(default_factory=dict)
    useful_macs: int | None = None
    sources: dict[str, str] = field(default_factory=dict)  # text by file name, for the profile to quote
    generated: str | None = None  # the C++ that a Python kernel became, laid out for reading
    build_marked: Callable[[], Program] | None = None  # with labels on blocks that run in turn, to sanitize
    # The rest is not the kernel's to say: `prepare` fills it in.
    kernel: str = ""
    config: Config | None = None
    seed: int = 0
    defines: Mapping[str, str] = field(default_factory=dict)
    dumps: Sequence[str] = ()  # the tiles that the user added, which are only views of memory


class Kernel(ABC):
    """Anything that `simt run` accepts."""

    name: str
    summary: str = ""
    parameters: Sequence[Parameter] = ()
    input_types: Mapping[str, str] = {}

    @abstractmethod
    def job(self, request: Request) -> Job: ...
