"""What the language knows of the machine's Gemmini unit, and how a thread is chosen to command it."""

from collections.abc import Iterator
from contextlib import contextmanager

from simt.lang._scalar import apply
from simt.lang._writer import BY_UNIT, Access, writer
from simt.support.errors import SimtError
from simt.target.config import Config
from simt.target.gemmini import GemminiSpec
from simt.target.target import target_for

_REGISTERS = "<gemmini>"  # stands among the arrays, so that barriers keep one sender from the next


def unit_of(config: Config) -> GemminiSpec | None:
    gemmini = target_for(config).gemmini
    return gemmini if gemmini.units else None


def required_unit(what: str) -> GemminiSpec:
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
    out.order(Access(array, array in written, BY_UNIT) for array in (*reads, *written))
    with out.only_if(apply("eq", out.thread(), 0)):
        yield
