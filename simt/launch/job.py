"""What the runner runs. A `Kernel` of any kind turns a `JobRequest` into a `Job`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from simt.launch.options import Reconverge
from simt.launch.parameters import Parameter
from simt.launch.tile_spec import TileSpec
from simt.program import Program
from simt.support.arrays import Array, Data
from simt.target.config import Config
from simt.target.target import Target, target_for


@dataclass(frozen=True)
class Load:
    """Bytes that the host puts in memory before the run."""

    address: int
    data: bytes


@dataclass(frozen=True)
class JobRequest:
    """What the user asks of a kernel."""

    config: Config
    params: Mapping[str, object] = field(default_factory=dict)
    inputs: Mapping[str, Data] = field(default_factory=dict)
    seed: int = 0
    defines: Mapping[str, str] = field(default_factory=dict)
    include_dirs: Sequence[Path] = ()
    sources: Sequence[Path] = ()
    cflags: Sequence[str] = ()
    link_script: Path | None = None
    reconverge: Reconverge | None = None
    clang: str | None = None

    @property
    def target(self) -> Target:
        return target_for(self.config)

    def build_options(self, usual: Reconverge) -> dict[str, Any]:
        """For the toolchain. `usual` is how the kernel reconverges if the user does not say."""
        names = ("defines", "include_dirs", "sources", "cflags", "link_script", "clang")
        options = {name: getattr(self, name) for name in names}
        return options | {"reconverge": (self.reconverge or usual) == "auto"}


@dataclass
class Job:
    """One launch: a program, the memory that it starts from, and the tiles that it leaves."""

    program: Program
    compiler: str | None = None  # the compiler's version, if simt built the program
    reconverge: Reconverge | None = None  # how simt built it, if it has any C, C++ or Python
    loads: list[Load] = field(default_factory=list)
    tiles: list[TileSpec] = field(default_factory=list)  # in the order that the kernel computes them
    params: Mapping[str, object] = field(default_factory=dict)  # every parameter, as resolved
    inputs: Mapping[str, Array] = field(default_factory=dict)
    useful_macs: int | None = None
    sources: dict[str, str] = field(default_factory=dict)  # text by file name, for the profile to quote
    generated: str | None = None  # the C++ that a Python kernel became, laid out for reading
    intermediate: str | None = None  # the IR from which that came
    # By address, the arrays that do not lie row by row, and where each one's bytes are from there.
    orders: Mapping[int, Callable[[], list[int]]] = field(default_factory=dict)
    build_marked: Callable[[], Program] | None = None  # with labels on blocks that run in turn, to sanitize
    notes: Sequence[Mapping[str, str]] = ()  # on how it was compiled
    # The rest is not the kernel's to say: `prepare` fills it in.
    kernel: str = ""
    config: Config | None = None
    seed: int = 0
    build_options: Mapping[str, Any] = field(default_factory=dict)  # the user's, as a run records them
    dumps: Sequence[str] = ()  # the tiles that the user added, which are only views of memory


class Kernel(ABC):
    """Anything that `simt run` accepts."""

    name: str
    summary: str = ""
    parameters: Sequence[Parameter] = ()
    debug_parameters: Sequence[Parameter] = ()  # those that simt adds to the kernel's own
    input_types: Mapping[str, str] = {}

    @abstractmethod
    def job(self, request: JobRequest) -> Job: ...
