"""Statements: what a kernel does, in order. A value is computed no later than its first use."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Self, TypeAlias

from simt.lang.ir.buffers import Buffer
from simt.lang.ir.mappings import ThreadMapping
from simt.lang.ir.places import Place
from simt.lang.ir.values import Index, NumberKind, Operator, Scalar, Spread, Value, node


class WarpGroup(NamedTuple):
    """Warps that run some code together, and the id of their barrier. That of the whole block is 0."""

    first: int
    warps: int
    barrier: int


@dataclass(frozen=True)
class Spot:
    """An element of an array, and whether there is one."""

    index: Index
    inside: Value


def axis_index(axis: int, size: int) -> Scalar:
    """The index of a tile operation's element. It is one value in all operations, so they can be compared."""
    return node(
        Operator.GIVEN, "i32", detail="ij"[axis], within=(0, size - 1), spread=Spread.LANE, is_of_element=True
    )


def axis_indices(shape: tuple[int, ...]) -> tuple[Scalar, ...]:
    return tuple(axis_index(*each) for each in enumerate(shape))


def step_index(length: int) -> Scalar:
    """Which term of a reduction or a product is meant."""
    return node(Operator.GIVEN, "i32", detail="k", within=(0, length - 1), is_of_element=True)


def total_of(kind: NumberKind) -> Scalar:
    """What the reduction or product has given for the element."""
    return node(Operator.GIVEN, kind, detail="total", spread=Spread.LANE, is_of_element=True)


class Window(NamedTuple):
    """Part of an array. `spot` is in terms of `axis_indices(shape)`."""

    buffer: Buffer
    shape: tuple[int, ...]
    spot: Spot


@dataclass(frozen=True)
class Statement:
    place: Place = field(kw_only=True)

    def bodies(self) -> tuple["Body", ...]:
        return ()

    def with_bodies(self, change: Callable[["Body"], "Body"]) -> Self:
        return self


Body: TypeAlias = tuple[Statement, ...]


@dataclass(frozen=True)
class Let(Statement):
    """Compute the value here."""

    value: Value


@dataclass(frozen=True)
class Declare(Statement):
    variable: Scalar
    value: Value


@dataclass(frozen=True)
class Assign(Statement):
    """All values are read before any variable is set."""

    pairs: tuple[tuple[Scalar, Value], ...]


@dataclass(frozen=True)
class Store(Statement):
    """One thread's store of encoded values. Neighbours that are sure to share a word go as one."""

    buffer: Buffer
    values: tuple[tuple[Spot, Value], ...]


@dataclass(frozen=True)
class If(Statement):
    condition: Value
    then: Body
    otherwise: Body = ()
    group: WarpGroup | None = None  # whose warps take the first arm

    def bodies(self) -> tuple[Body, ...]:
        return self.then, self.otherwise

    def with_bodies(self, change: Callable[[Body], Body]) -> Self:
        return replace(self, then=change(self.then), otherwise=change(self.otherwise))


@dataclass(frozen=True)
class While(Statement):
    """`test` runs before each evaluation of the condition."""

    test: Body
    condition: Value
    body: Body
    spread: Spread  # of the count of trips
    unroll: int = 1
    is_over_blocks: bool = False

    def bodies(self) -> tuple[Body, ...]:
        return self.test, self.body

    def with_bodies(self, change: Callable[[Body], Body]) -> Self:
        return replace(self, test=change(self.test), body=change(self.body))


class Formula(NamedTuple):
    """How to compute an element. Its statements store nothing."""

    statements: Body
    value: Value


class Reduction(NamedTuple):
    length: int
    operator: Operator
    start: Value
    term: Formula


class MatrixProduct(NamedTuple):
    length: int
    start: Value
    left: Formula  # of the first index and the step
    right: Formula  # of the step and the second index


@dataclass(frozen=True)
class TileAssign(Statement):
    """A group's threads share out the elements of the target. None reads an element that another writes."""

    target: Window
    element: Formula
    fold: Reduction | MatrixProduct | None  # which gives `element` its total
    group: WarpGroup
    mapping: ThreadMapping | None = None

    def formulas(self) -> tuple[Formula, ...]:
        return self.element, *(part for part in self.fold or () if isinstance(part, Formula))


@dataclass(frozen=True)
class Barrier(Statement):
    group: WarpGroup
    publishes: bool = False  # global stores, which must reach the L2 first
    fencing_warps: int | None = None  # if only so many, from the first, can have accesses in flight


@dataclass(frozen=True)
class Signal(Statement):
    """Raise an event's count."""

    counts: Buffer
    index: Index
    count: Value


@dataclass(frozen=True)
class Await(Statement):
    """Wait until an event's count is at least this."""

    counts: Buffer
    index: Index
    count: Value


@dataclass(frozen=True)
class UnitCommand(Statement):
    """One thread's command to Gemmini. This kind itself waits for all earlier ones."""

    def windows(self) -> tuple[tuple[Window, bool], ...]:
        """Those that it uses, and whether it writes each."""
        return ()

    @property
    def waits(self) -> bool:
        """Whether its sender first waits for all earlier work."""
        return True


@dataclass(frozen=True)
class UnitCopy(UnitCommand):
    far: Window
    near: Window
    rows: Value  # those before the array's edge
    loads: bool

    def windows(self) -> tuple[tuple[Window, bool], ...]:
        return (self.far, not self.loads), (self.near, self.loads)

    @property
    def waits(self) -> bool:
        return not self.loads


@dataclass(frozen=True)
class UnitProduct(UnitCommand):
    """The windows are as they lie, before any transposing."""

    left: Window
    right: Window
    result: Window | None
    transposes: tuple[bool, bool]
    accumulate: Value
    scale: Value

    def windows(self) -> tuple[tuple[Window, bool], ...]:
        return (self.left, False), (self.right, False), *([(self.result, True)] if self.result else [])


class MxOperand(NamedTuple):
    source: Window | None  # from which the DMA first fills `codes`
    stride: int  # between the source's rows; 0 if there is none
    codes: Window
    scales: Window
    tables: Window | None


@dataclass(frozen=True)
class MxProduct(UnitCommand):
    """On MX-Gemmini. Its sender waits for it."""

    left: MxOperand
    right: MxOperand
    result: Window | None
    format: int
    sizes: tuple[int, int, int]
    accumulate: Value

    def windows(self) -> tuple[tuple[Window, bool], ...]:
        uses = [(self.result, True)]
        for source, _, codes, scales, tables in (self.left, self.right):
            uses += [(source, False), (codes, source is not None), (scales, False), (tables, False)]
        return tuple((window, writes) for window, writes in uses if window)


@dataclass(frozen=True)
class MxLoad(UnitCommand):
    far: Window
    near: Window
    stride: int  # between the rows of `far`

    def windows(self) -> tuple[tuple[Window, bool], ...]:
        return (self.far, False), (self.near, True)

    @property
    def waits(self) -> bool:
        return False


@dataclass(frozen=True)
class MxScales(UnitCommand):
    """Copies a tile to a buffer of the unit's scales. In other commands, the tile stands for that buffer."""

    scales: Window
    side: int  # 0 for A, and 1 for B
    buffer: int

    def windows(self) -> tuple[tuple[Window, bool], ...]:
        return ((self.scales, False),)

    @property
    def waits(self) -> bool:
        return False


@dataclass(frozen=True)
class MxStart(UnitCommand):
    """Starts a product into MX-Gemmini's accumulator. Each pair has A's first."""

    codes: tuple[Window, Window]
    scales: tuple[Window, Window]
    buffers: tuple[int, int]
    accumulate: Value
    prefetch: Window | None  # nothing sees what is read of it, so it is no use of its array

    def windows(self) -> tuple[tuple[Window, bool], ...]:
        return tuple((window, False) for window in (*self.codes, *self.scales))


@dataclass(frozen=True)
class MxStore(UnitCommand):
    result: Window

    def windows(self) -> tuple[tuple[Window, bool], ...]:
        return ((self.result, True),)


@dataclass(frozen=True)
class Label(Statement):
    """A name for the profile or the sanitizer. It costs no instruction."""

    edge: Literal["stage", "stage_end", "enter", "leave", "grid_barrier"]
    name: str = ""
    blocks: int = 0


@dataclass(frozen=True)
class Pointer:
    buffer: Buffer
    index: Index


@dataclass(frozen=True)
class Routine(Statement):
    """A call of the SDK. `constants` are its template's, and None is a null pointer."""

    name: str
    arguments: tuple[Value | Pointer | str | None, ...] = ()
    constants: tuple[int, ...] = ()


@dataclass(frozen=True)
class TensorStep(Statement):
    """The tensor core adds the product of two fragments to `sums`, in one of its two sets of registers."""

    results: tuple[Scalar, ...]
    sums: tuple[Value, ...]
    left: tuple[Value, ...]
    right: tuple[Value, ...]
    registers: int


@dataclass(frozen=True)
class TensorBlocks(Statement):
    """wgmma adds the product of each pair of blocks in shared memory to `sums`, and the warp waits for it."""

    results: tuple[Scalar, ...]
    sums: tuple[Value, ...]
    left: tuple[Pointer, ...]
    right: tuple[Pointer, ...]


@dataclass(frozen=True)
class Braces(Statement):
    """Nothing computed inside is used outside."""

    body: Body

    def bodies(self) -> tuple[Body, ...]:
        return (self.body,)

    def with_bodies(self, change: Callable[[Body], Body]) -> Self:
        return replace(self, body=change(self.body))


def walk(body: Body) -> Iterator[Statement]:
    for statement in body:
        yield statement
        for inner in statement.bodies():
            yield from walk(inner)


def rewritten(body: Body, change: Callable[[Statement], Statement]) -> Body:
    """With each statement changed, the innermost first."""
    return tuple(change(each.with_bodies(lambda inner: rewritten(inner, change))) for each in body)
