"""The statements being made for one kernel, and what is known at the point that they have reached."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import NamedTuple, ParamSpec, TypeVar

from simt.lang.ir.arithmetic import named
from simt.lang.ir.buffers import Buffer, BufferRole, DType
from simt.lang.ir.kernel import BlockShape, Dump
from simt.lang.ir.places import Place
from simt.lang.ir.statements import Barrier, Formula, If, Let, Statement
from simt.lang.ir.values import NumberKind, Scalar, Spread, Value, variable
from simt.support.errors import SimtError

_MAX_STATEMENTS = 200_000


class DumpOptions(NamedTuple):
    dumps: bool
    block: int
    iterations: tuple[str, ...]
    stages: bool


class Trip(NamedTuple):
    """Where an enclosing loop is."""

    is_number: Callable[[int], Value]
    may_be_last: Callable[[], Value]


@dataclass
class Progress:
    """All that is taken back when a piece of the kernel is gone over again with more knowledge."""

    shared: list[Buffer] = field(default_factory=list)
    versions: dict[Buffer, int] = field(default_factory=dict)  # counts the writes to each array
    dumps: dict[str, Dump] = field(default_factory=dict)
    scratch: list[Buffer] = field(default_factory=list)  # global arrays that are no arguments
    mx_sides: list[int] = field(default_factory=list)  # of each operand that has a buffer of scales

    def copy(self) -> "Progress":
        return Progress(
            list(self.shared), dict(self.versions), dict(self.dumps), list(self.scratch), list(self.mx_sides)
        )


class Builder:
    def __init__(self, block: BlockShape, options: DumpOptions, place: Place) -> None:
        self.block, self.options = block, options
        self.group = block.group
        self.groups = {self.group[:2]: self.group}
        self.shared_lists: dict[int, object] = {}  # by id, and kept so that no id is used again
        self.progress = Progress()
        self.statements: list[Statement] = []
        self.places = [place]  # the call stack, outermost first
        self.spread = Spread.BLOCK  # of the conditions around this point
        self.is_conditional = False  # whether any of them is decided at run time
        self.trips: list[Trip] = []
        self.block_number: Value | None = None  # inside the loop over blocks
        self.is_last_block: Value = True  # of those that this cluster runs
        self.block_count = 0
        self.target = ""  # the Python name being assigned
        self.dump_names: set[str] = set()  # with those that are compiled out
        # In a tile operation's formula, the elements of expressions that are in scope. Otherwise None.
        self.elements: dict[Hashable, Value] | None = None
        self.scopes = (object(),)  # one for each run-time branch, loop or formula around this point
        self.run_time_loops = 0
        self.replaced: frozenset[object] = frozenset()  # tile expressions whose `+=` made new ones
        self._made = 0

    @property
    def threads(self) -> int:
        return self.group.warps * self.block.lanes

    @property
    def thread(self) -> Value:
        return self.block.thread(self.group)

    @property
    def warp(self) -> Value:
        return self.block.warp(self.group)

    @property
    def place(self) -> Place:
        return self.places[-1]

    def add(self, statement: Statement) -> None:
        self._made += 1
        if self._made > _MAX_STATEMENTS:
            raise SimtError("the kernel is too large to compile", cure="unroll less, or nest fewer loops")
        self.statements.append(statement)

    @contextmanager
    def setting(self, **values: object) -> Iterator[None]:
        before = {name: getattr(self, name) for name in values}
        vars(self).update(values)
        try:
            yield
        finally:
            vars(self).update(before)

    @contextmanager
    def aside(self, spread: Spread = Spread.BLOCK) -> Iterator[list[Statement]]:
        """Collect statements instead of adding them, for a scope of their own."""
        elements = None if self.elements is None else dict(self.elements)
        scopes = (*self.scopes, object())
        with self.setting(statements=[], spread=max(self.spread, spread), elements=elements, scopes=scopes):
            yield self.statements

    @contextmanager
    def only_if(self, condition: Value) -> Iterator[None]:
        with self.aside() as body:
            yield
        self.add(If(condition, tuple(body), place=self.place))

    def formula(self, compute: Callable[[], Value]) -> Formula:
        with self.setting(elements={}), self.aside() as statements:
            value = compute()
        return Formula(tuple(statements), value)

    def let(self, value: Value, name: str = "") -> Value:
        """`value` under a name, and computed here if it takes any computing."""
        held = named(value, name or self.target)
        if held is not value and isinstance(held, Scalar):
            self.add(Let(held, place=self.place))
        return held

    def variable(self, name: str, kind: NumberKind, spread: Spread) -> Scalar:
        return variable(name, kind, spread, is_of_element=self.elements is not None)

    def allocate(
        self,
        name: str,
        shape: tuple[int, ...],
        dtype: DType,
        layout: str | None = "row",
        pad: int = 0,
        role: BufferRole = BufferRole.TILE,
    ) -> Buffer:
        buffer = Buffer(name or "temporary", dtype, shape, role, self.place, layout=layout, pad=pad)
        self.progress.shared.append(buffer)
        return buffer

    def note_write(self, buffer: Buffer) -> None:
        versions = self.progress.versions
        versions[buffer.storage] = versions.get(buffer.storage, 0) + 1

    def barrier(self) -> None:
        self.add(Barrier(self.group, place=self.place))

    def require_together(self, what: str) -> None:
        if self.elements is not None:
            raise SimtError(f"{what} cannot be part of one element's function", cure="do it beforehand")
        if self.spread != Spread.BLOCK:
            raise SimtError(
                f"{what} needs every thread, but here a condition has parted them",
                cure="move it out of that `if` or loop, mask with where(), or use warp_group()",
            )


ACTIVE: ContextVar[Builder] = ContextVar("builder")
PRIMITIVES: set[Callable[..., object]] = set()
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def builder() -> Builder:
    if (found := ACTIVE.get(None)) is None:
        raise SimtError("this operation exists only inside a kernel", cure="call it from a @kernel function")
    return found


def primitive(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Marks an operation of the language. Python itself runs it, where a kernel's helper is interpreted."""
    PRIMITIVES.add(function)
    return function
