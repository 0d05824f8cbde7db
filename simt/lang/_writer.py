"""The C++ being written for one kernel, and what is known at the point that it has reached."""

import copy
import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from simt.lang._scalar import Scalar, Spread, Value, bare, c_type, code, integer, kind_of, renamed, spread_of
from simt.lang._source import Line, Place
from simt.support.errors import SimtError
from simt.target.config import Config

if TYPE_CHECKING:
    from simt.lang._debug import Dump, DumpOptions
    from simt.lang._memory import Buffer

_MAX_LINES = 200_000
BY_THREAD = "by thread"
BY_UNIT = "by unit"
BLOCK_MARK = "SIMT_BLOCK_MARK"
ARRIVALS = "barrier_arrivals"


class Access(NamedTuple):
    """A use of an array. Two with one `owner` need no barrier between them; None is nobody's equal."""

    array: str
    writes: bool
    owner: Hashable

    def races_with(self, other: "Access") -> bool:
        same_threads = self.owner is not None and self.owner == other.owner
        return self.array == other.array and (self.writes or other.writes) and not same_threads


class Group(NamedTuple):
    """The warps that run the code being written, and the id of their barrier."""

    first: int
    warps: int
    barrier: int


class Trip(NamedTuple):
    """Where an enclosing loop is."""

    is_number: Callable[[int], Value]
    may_be_last: Callable[[], Value]


class BarrierNeeded(Exception):
    """Raised where threads have parted, so that the statement that parted them starts with a barrier."""


@dataclass
class State:
    """All that is taken back when a piece of the kernel is written again with more knowledge."""

    names: int = 0
    shared: list["Buffer"] = field(default_factory=list)
    pending: frozenset[Access] = frozenset()  # since the last barrier
    in_groups: frozenset[Access] = frozenset()  # by warp groups, since the whole block's last barrier
    versions: dict[str, int] = field(default_factory=dict)  # counts the writes to each array
    dumps: dict[str, "Dump"] = field(default_factory=dict)

    def copy(self) -> "State":
        return State(**{name: copy.copy(value) for name, value in vars(self).items()})


class Writer:
    def __init__(
        self, config: Config, options: "DumpOptions", layouts: dict[int, str], unit_tiles: set[int]
    ) -> None:
        self.config, self.options = config, options
        self.lanes: int = config["lanes"]
        self.cores = _cores_in_block(config)
        self.block = self.group = Group(0, self.cores * config["warps"], 0)
        self.groups = {self.block[:2]: self.block}
        self.layouts = layouts  # of the shared tiles that leave it open, by their number
        self.unit_tiles = unit_tiles  # the numbers of those that Gemmini reaches
        self.global_arrays: set[str] = set()  # the kernel's arguments, by their variables
        self.wishes: dict[int, list[str]] = {}  # the layouts that would suit their uses
        self.shared_lists: dict[int, list[Any]] = {}  # by id, and kept so that no id is used again
        self.state = State()
        self.lines: list[Line] = []
        self.places: list[Place] = []  # the call stack, outermost first
        self.spread = Spread.BLOCK  # of the conditions around this point
        self.trips: list[Trip] = []
        self.block_number: Value | None = None  # inside the loop over blocks
        self.block_count = 0
        self.target = ""  # the Python name being assigned
        self.dump_names: set[str] = set()  # with those that are compiled out
        self.operation: Any = None  # the tile operation being written
        self.group_accesses: set[Access] = set()  # all of the current warp group's
        self.uses_gemmini = False
        self.counts_arrivals = False  # whether its barriers are counts in shared memory
        self.load_strides: list[int] = []  # that its load states keep, in bytes
        self._written = 0

    @property
    def threads(self) -> int:
        return self.group.warps * self.lanes

    @property
    def block_slots(self) -> int:
        """How many blocks the machine holds."""
        return int(self.config["clusters"] * self.config["cores"] // self.cores)

    @property
    def user_place(self) -> Place:
        return next((place for place in reversed(self.places) if not place.is_library), self.places[0])

    def thread(self) -> Any:
        first = self.group.first * self.lanes
        return integer("thread", Spread.LANE, first, first + self.threads - 1) - first

    def emit(self, text: str) -> None:
        self._written += 1
        if self._written > _MAX_LINES:
            raise SimtError("the kernel is too large to compile", cure="unroll less, or nest fewer loops")
        self.lines.append(Line(0, text, self.places[-1]))

    def extend(self, lines: Iterable[Line], indent: int = 0) -> None:
        self.lines.extend(line._replace(depth=line.depth + indent) for line in lines)

    @contextmanager
    def setting(self, **values: Any) -> Iterator[None]:
        before = {name: getattr(self, name) for name in values}
        vars(self).update(values)
        try:
            yield
        finally:
            vars(self).update(before)

    @contextmanager
    def aside(self, lines: list[Line] | None = None) -> Iterator[list[Line]]:
        """Collect lines instead of emitting them."""
        with self.setting(lines=[] if lines is None else lines):
            yield self.lines

    @contextmanager
    def nested(self, opening: str, closing: str = "}") -> Iterator[None]:
        with self.aside() as lines:
            yield
        self.emit(opening)
        self.extend(lines, 1)
        self.emit(closing)

    @contextmanager
    def only_if(self, condition: Value) -> Iterator[None]:
        if condition is True:
            yield
        elif spread_of(condition) == Spread.LANE:
            with self.nested(f"SIMT_IF({bare(condition)})", "SIMT_ENDIF"):
                yield
        else:
            with self.nested(f"if ({bare(condition)}) {{"):
                yield

    def name(self, hint: str) -> str:
        """A new identifier. Only these end in an underscore and a number, so they clash with nothing."""
        self.state.names += 1
        return f"{identifier(hint)}_{self.state.names}"

    def let(self, value: Any, hint: str = "") -> Any:
        """`value` in a variable, if it takes any computing. A constant term stays in sight."""
        if not isinstance(value, Scalar):
            return value
        varying = Scalar(value.kind, value.terms)
        if code(varying).isidentifier():
            return value
        named = self.define(self.name(hint or self.target), varying)
        return named + value.constant if value.constant else named

    def define(self, name: str, value: Any) -> Any:
        if not isinstance(value, Scalar):
            return value
        self.emit(f"const {c_type(kind_of(value))} {name} = {bare(value)};")
        return renamed(value, name)

    def require_together(self, what: str) -> None:
        if self.operation is not None:
            raise SimtError(f"{what} cannot be part of one element's function", cure="do it beforehand")
        if self.spread != Spread.BLOCK:
            raise SimtError(
                f"{what} needs every thread, but here a condition has parted them",
                cure="move it out of that `if` or loop, mask with where(), or use warp_group()",
            )

    def barrier(self) -> None:
        first, warps, number = self.group
        publishes = self._has_global_stores()
        if publishes:
            self.emit("simt_publish_in_turn_(publications++);")
        if self.cores < self.config["cores"] and self.config["barrier.scope"] == "cluster":
            # The hardware's would also wait for other cores, which have other blocks or none.
            self.counts_arrivals = True
            counts = f"{ARRIVALS} + {number * self.block.warps}"
            self.emit(f"simt::barrier_in_core({counts}, warp, {first}, {warps});")
        else:
            self.emit(f"{'vx' if publishes else 'simt'}_barrier({number}, {warps // self.cores});")
        self.state.pending = frozenset()
        if self.group is self.block:
            self.state.in_groups = frozenset()

    def _unordered(self) -> frozenset[Access]:
        """What a barrier here would order."""
        return self.state.pending | self.state.in_groups if self.group is self.block else self.state.pending

    def _has_global_stores(self) -> bool:
        """Whether threads have stored to the kernel's arrays, which another core or the DMA may use next."""
        return any(
            each.writes and each.array in self.global_arrays and each.owner != BY_UNIT
            for each in self._unordered()
        )

    def mark_for_sanitizer(self, edge: str, blocks: int = 0) -> None:
        """A label by which the sanitizer tells apart blocks that run in turn."""
        self.emit(f"{BLOCK_MARK}({edge}, {blocks}, {self.block_slots});")

    def order(self, accesses: Iterable[Access]) -> None:
        """Note accesses that are about to be emitted, after a barrier if they race with earlier ones."""
        state, new = self.state, frozenset(accesses)
        earlier = self._unordered()
        if any(access.races_with(other) for access in new for other in earlier):
            if self.spread != Spread.BLOCK:
                raise BarrierNeeded
            self.barrier()
        state.pending |= new
        self.group_accesses |= new
        for array in {access.array for access in new if access.writes}:
            state.versions[array] = state.versions.get(array, 0) + 1


def identifier(text: str) -> str:
    plain = re.sub(r"[^A-Za-z0-9]+", "_", text).strip("_")[:40]
    return plain if plain[:1].isalpha() else f"t{plain}"


def _cores_in_block(config: Config) -> int:
    """A block is all that shares one memory."""
    if config["smem.scope"] == "core":
        return 1
    if config["barrier.scope"] == "core" and config["cores"] > 1:
        cause = "a block needs a barrier that spans all the cores that share its memory"
        raise SimtError(cause, cure="give smem.scope and barrier.scope one value, or set cores=1")
    return int(config["cores"])


ACTIVE: ContextVar[Writer] = ContextVar("writer")


def writer() -> Writer:
    if (found := ACTIVE.get(None)) is None:
        raise SimtError("this operation exists only inside a kernel", cure="call it from a @kernel function")
    return found
