"""What the language knows of the machine's Gemmini unit, and how a thread is chosen to command it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from simt.lang._scalar import apply
from simt.lang._writer import Access, writer
from simt.support.errors import SimtError
from simt.target.config import Config
from simt.target.config.schema import gemmini_units

_REGISTERS = "<gemmini>"  # stands among the arrays, so that barriers keep one sender from the next
_BY_UNIT = "by the unit"


@dataclass(frozen=True)
class Unit:
    dim: int
    element: str  # the name of its element type
    element_bytes: int
    sums: int  # that its accumulator holds

    @property
    def row_bytes(self) -> int:
        return self.dim * self.element_bytes


def unit_of(config: Config) -> Unit | None:
    keys = ("gemmini.units", "smem.scope", "smem.size_kib", "smem.window_kib")
    if not gemmini_units(*(config[key] for key in keys)):
        return None
    element, size = ("f16", 2) if config["gemmini.element"] == "fp16" else ("f32", 4)
    sum_bytes = 2 if config["gemmini.accumulator"] == "fp16" else 4
    return Unit(config["gemmini.dim"], element, size, 1024 * config["gemmini.accumulator_kib"] // sum_bytes)


def required_unit(what: str) -> Unit:
    if (unit := unit_of(writer().config)) is None:
        cause = f"{what} needs a Gemmini unit, and this machine has none"
        raise SimtError(cause, cure="run with --config virgo-flash, or use tile assignments and `@`")
    return unit


@contextmanager
def sending(reads: tuple[str, ...] = (), writes: tuple[str, ...] = ()) -> Iterator[None]:
    """Run the body in the group's first thread, once the cores are done with the arrays that it names."""
    out = writer()
    if out.group is not out.block and any(
        each.array == _REGISTERS and each.owner != out.group for each in out.state.in_groups
    ):
        cause = "two warp groups would command the Gemmini unit at once, and it has one set of registers"
        raise SimtError(cause, cure="leave the unit to one group, or put a barrier() between the two")
    out.uses_gemmini = True
    written = (*writes, _REGISTERS)
    out.order(Access(array, array in written, _BY_UNIT) for array in (*reads, *written))
    with out.only_if(apply("eq", out.thread(), 0)):
        yield
