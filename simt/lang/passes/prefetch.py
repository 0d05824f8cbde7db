"""Loads a loop's next operand tiles into registers while the tensor cores multiply the present ones."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from simt.lang.ir.arithmetic import apply
from simt.lang.ir.buffers import Buffer, BufferRole, Source, load, packed, source_of
from simt.lang.ir.elements import Instance, rebuilt
from simt.lang.ir.integers import assumed
from simt.lang.ir.kernel import KernelIr
from simt.lang.ir.mappings import WordMapping
from simt.lang.ir.statements import (
    Assign,
    Barrier,
    Body,
    Declare,
    If,
    Label,
    Let,
    Routine,
    Spot,
    Statement,
    Store,
    TileAssign,
    While,
    axis_indices,
    walk,
)
from simt.lang.ir.values import (
    Atom,
    Index,
    Operator,
    Scalar,
    Spread,
    Value,
    atoms_of,
    bits_of,
    bounds,
    linear,
    node,
    scalar_of,
    variable,
)
from simt.lang.passes.edges import without_edges
from simt.lang.passes.fences import leaves_nothing_in_flight
from simt.lang.passes.products import is_on_tensor_cores

_SPARE_REGISTERS = 12  # integer ones, beside the addresses of a product


def _parts(values: Iterable[Value]) -> Iterator[Atom]:
    seen, waiting = set[Atom](), list(atoms_of(values))
    while waiting:
        if (atom := waiting.pop()) not in seen:
            seen.add(atom)
            yield atom
            waiting += atoms_of(atom.operands)


def _reads_memory(*values: Value) -> bool:
    return any(each.operator is Operator.LOAD for each in _parts(values))


def _in_trip(value: Value, counter: Scalar, count: Value) -> Value:
    """What the value is when the loop's counter stands at `count`."""
    if not isinstance(value, Scalar) or counter.atom not in {*_parts([value])}:
        return value

    def changed(atom: Atom) -> Value:
        if atom is counter.atom:
            return count
        operands = tuple(_in_trip(each, counter, count) for each in atom.operands)
        return scalar_of(atom) if operands == atom.operands else rebuilt(atom, *operands)

    if value.kind != "i32":
        return changed(value.terms[0][0])
    return linear(*((changed(atom), scale) for atom, scale in value.terms), (value.constant, 1))


def _flat(buffer: Buffer) -> Buffer:
    return replace(buffer, shape=(math.prod(buffer.shape),), layout="row", original=buffer.storage)


def _fill_words(offsets: Sequence[Value]) -> bool:
    pairs = zip(offsets[::2], offsets[1::2], strict=True)
    return all(high - low == 1 and not bits_of(low) & 1 for low, high in pairs)


def _is_copy_of_input(kernel: KernelIr, operation: TileAssign) -> bool:
    """With one share for each thread at most, and indices that can be worked out a trip ahead."""
    is_inside, unchecked = without_edges(operation) or (True, operation)
    value, mapping = unchecked.element.value, operation.mapping
    if not isinstance(mapping, WordMapping) or mapping.shares > kernel.block.group.warps * kernel.block.lanes:
        return False
    atom = value.atom if isinstance(value, Scalar) else None
    if not atom or atom.operator is not Operator.LOAD or operation.element.statements:
        return False
    if atom.operands[-1] is not True or unchecked.target.spot.inside is not True:
        return False
    return source_of(atom).buffer.role is BufferRole.INPUT and not _reads_memory(is_inside, *atom.operands)


class _Copy:
    """A copy from an input, cut in two: its loads, and its stores. One that meets an edge stays whole."""

    def __init__(self, kernel: KernelIr, operation: TileAssign) -> None:
        mapping, block, self._place = operation.mapping, kernel.block, operation.place
        assert isinstance(mapping, WordMapping)
        self._kernel, self.operation = kernel, operation
        self._is_inside, unchecked = without_edges(operation) or (True, operation)
        threads, self._share = block.group.warps * block.lanes, variable("share", "i32", Spread.WARP)
        self.warps = {*range(mapping.first_warp, mapping.first_warp + mapping.shares // block.lanes)}
        first = mapping.first_share(block.thread(block.group), threads)
        self.setup = [Declare(self._share, node(Operator.FRESH, "i32", first), place=self._place)]
        self._has_share = mapping.shares == threads or apply(Operator.LT, self._share, mapping.shares)
        self._kept: dict[Value, Value] = {}
        axes = axis_indices(operation.target.shape)
        indices = mapping.indices(assumed(self._share, 0, mapping.shares - 1, spread=Spread.LANE))
        elements = [Instance(dict(zip(axes, at, strict=True))) for at in indices]
        spots = (each.spot(unchecked.target.spot) for each in elements)
        self._targets = [self._offset(operation.target.buffer, each.index) for each in spots]
        loads = list(atoms_of(each.value(unchecked.element.value) for each in elements))
        self._source = source_of(loads[0]).buffer
        self._sources = [self._offset(self._source, each.operands[:-1]) for each in loads]
        self._is_in_words = _fill_words(self._sources) and _fill_words(self._targets)
        self.registers = len(loads) // 2 if self._is_in_words else len(loads)

    def _offset(self, buffer: Buffer, index: Index) -> Value:
        """The thread's own part is kept in one register. clang would keep many, or make it on each trip."""
        offset = self._kernel.placed(buffer).offset(index)
        terms = (
            [(scalar_of(atom), scale) for atom, scale in offset.terms] if isinstance(offset, Scalar) else []
        )
        own = linear(
            *(
                term
                for term in terms
                if {each for each in _parts(term[:1]) if not each.operands} == {self._share.atom}
            )
        )
        if not isinstance(own, Scalar):
            return offset
        if own not in self._kept:
            kept = variable("offset", "i32", Spread.LANE)
            self.setup.append(Declare(kept, node(Operator.FRESH, "i32", own), place=self._place))
            self._kept[own] = assumed(kept, *bounds(own), bits_of(own))
        return offset - own + self._kept[own]

    def _by_share(self, statement: Statement) -> Body:
        return (If(self._has_share, (statement,), place=self._place),)

    def loads(self, registers: Sequence[Scalar], counter: Scalar, count: Value) -> Statement:
        source = Source(_flat(self._source), None)
        values = [load(source, (_in_trip(each, counter, count),), True) for each in self._sources]
        if self._is_in_words:
            pairs = zip(values[::2], values[1::2], strict=True)
            values = [packed(low, high, self._kernel.placed) for low, high in pairs]
        loading = Assign(tuple(zip(registers, values, strict=True)), place=self._place)
        return If(_in_trip(self._is_inside, counter, count), self._by_share(loading), place=self._place)

    def stores(self, registers: Sequence[Scalar]) -> Statement:
        values: list[Value] = [*registers]
        if self._is_in_words:
            values = [half for word in registers for half in (word, 0)]  # a store ors the two
        stored = tuple((Spot((at,), True), value) for at, value in zip(self._targets, values, strict=True))
        storing = Store(_flat(self.operation.target.buffer), stored, place=self._place)
        whole = () if self._is_inside is True else (self.operation,)
        return If(self._is_inside, self._by_share(storing), whole, place=self._place)


def _operations(kernel: KernelIr, loop: While) -> list[TileAssign]:
    """Those of a counted loop of the whole block, if they are copies from inputs and then one product."""
    if loop.test or loop.spread != Spread.BLOCK or not loop.body:
        return []
    *body, step = loop.body
    operations = [each for each in body if isinstance(each, TileAssign)]
    fits = (
        isinstance(step, Assign)
        and len(step.pairs) == 1
        and not _reads_memory(loop.condition, step.pairs[0][1])
        and all(isinstance(each, TileAssign | Barrier | Label | Let) for each in body)
        and not any(isinstance(each, Let) and _reads_memory(each.value) for each in body)
        and len(operations) > 1
        and all(each.group == kernel.block.group for each in operations)
        and is_on_tensor_cores(operations[-1])
        and all(_is_copy_of_input(kernel, each) for each in operations[:-1])
    )
    return operations if fits else []


def _with_fence_before(kernel: KernelIr, loop: While) -> tuple[Body, Body]:
    """A fence that only the first trip needs leaves the loop, where it would wait for the early loads."""
    steps = [each for each in loop.body if isinstance(each, TileAssign | Barrier)]
    first, (last_but_one, product) = steps[0], steps[-2:]
    is_settled = (
        isinstance(last_but_one, Barrier)
        and isinstance(product, TileAssign)
        and leaves_nothing_in_flight(product)
    )
    if not (is_settled and isinstance(first, Barrier)) or first.publishes or first.fencing_warps == 0:
        return (), loop.body
    block, place = kernel.block, first.place
    fences = apply(Operator.LT, block.warp(block.group), first.fencing_warps or block.group.warps)
    body = tuple(replace(first, fencing_warps=0) if each is first else each for each in loop.body)
    return (If(fences, (Routine("simt_fence", place=place),), place=place),), body


def _pipelined(kernel: KernelIr, loop: While) -> tuple[Body, Body] | None:
    """What a thread works out once, and what takes the loop's place."""
    if not (operations := _operations(kernel, loop)):
        return None
    copies, step = [_Copy(kernel, each) for each in operations[:-1]], loop.body[-1]
    assert isinstance(step, Assign)
    ((counter, following),) = step.pairs
    # Copies by different warps use the same registers.
    are_apart = all(a.warps.isdisjoint(b.warps) for a, b in combinations(copies, 2))
    starts = [0 if are_apart else sum(each.registers for each in copies[:n]) for n in range(len(copies))]
    count = max(start + copy.registers for start, copy in zip(starts, copies, strict=True))
    if count > _SPARE_REGISTERS:
        return None
    registers = [variable("ahead", "i32", Spread.LANE) for _ in range(count)]
    held = {copy: registers[start:][: copy.registers] for start, copy in zip(starts, copies, strict=True)}

    def loads(trip: Value) -> Statement:
        body = tuple(copy.loads(own, counter, trip) for copy, own in held.items())
        return If(_in_trip(loop.condition, counter, trip), body, place=loop.place)

    changes: dict[int, Body] = {id(copy.operation): (copy.stores(own),) for copy, own in held.items()}
    changes[id(operations[-1])] = (loads(following), operations[-1])
    fence, body = _with_fence_before(kernel, loop)
    body = tuple(each for statement in body for each in changes.get(id(statement), (statement,)))
    declared = (Declare(each, 0, place=loop.place) for each in registers)
    setup = tuple(each for copy in copies for each in copy.setup)
    return setup, (*fence, *declared, loads(counter), replace(loop, body=body))


def prefetch_operands(kernel: KernelIr) -> KernelIr:
    """A kernel's only such loop works out its addresses at the kernel's start, and not once a block."""
    if not kernel.block.geometry.has_wgmma:
        return kernel  # HMMA's operands pass through registers too, and its loops only get slower
    loops = (each for each in walk(kernel.body) if isinstance(each, While))
    forms = {id(loop): form for loop in loops if (form := _pipelined(kernel, loop))}
    is_alone = len(forms) == 1

    def changed(body: Body) -> Body:
        result: list[Statement] = []
        for each in body:
            setup, statements = forms.get(id(each)) or ((), (each.with_bodies(changed),))
            result += statements if is_alone else (*setup, *statements)
        return tuple(result)

    start = next(iter(forms.values()))[0] if is_alone else ()
    return replace(kernel, body=(*start, *changed(kernel.body)))
