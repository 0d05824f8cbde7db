"""The one tile operation, assignment: deals the elements out to threads, and orders it with barriers."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from simt.lang._mapping import Fragments, Mapping, choose_mapping
from simt.lang._memory import UNROLLED_NAME, Buffer, Index
from simt.lang._scalar import (
    Spread,
    apply,
    bare,
    bounds,
    c_type,
    code,
    integer,
    is_number,
    kind_of,
    scalar,
)
from simt.lang._tiles import (
    Expression,
    Fold,
    Tile,
    View,
    broadcast,
    check_fresh,
    check_same_in_all_threads,
    describe,
    fixed_shape,
    shape_text,
    stored,
)
from simt.lang._writer import Access, writer
from simt.support.errors import SimtError

_UNROLLED_STEPS = 16  # of a fold, over all of a thread's elements


class Operation:
    """What the tile operation being written has touched and computed."""

    def __init__(self, mapping: Mapping) -> None:
        self.mapping = mapping
        self.touched: list[tuple[Buffer, Index, bool]] = []
        self.known: dict[Any, Any] = {}  # elements that the current C++ scope has computed
        self.total: Any = None  # the fold's result for the current element

    def note(self, buffer: Buffer, index: Index, writes: bool) -> None:
        self.touched.append((buffer, index, writes))

    def accesses(self) -> Iterator[Access]:
        for buffer, index, writes in self.touched:
            text = " ".join(map(code, index))
            # An index made of the mapping's variables alone is the same thread's in any such operation.
            is_fixed = not re.search(r"_\d|\bk\b", text)
            yield Access(buffer.variable, writes, (self.mapping, buffer.shape, text) if is_fixed else None)

    def overwrites_its_source(self) -> bool:
        """Whether one thread may write an element that another has yet to read."""
        for buffer, written, writes in self.touched:
            for other, read, other_writes in self.touched:
                if writes and not other_writes and other.variable == buffer.variable:
                    if other.shape != buffer.shape:
                        return True
                    ranges = zip(map(bounds, written), map(bounds, read), strict=True)
                    apart = any(a[1] < b[0] or b[1] < a[0] for a, b in ranges)
                    if not apart and list(map(code, written)) != list(map(code, read)):
                        return True
        return False


def assign(target: View, value: Any) -> None:
    out = writer()
    out.require_together("a tile operation")
    shape = fixed_shape(target)
    if len(shape) > 2:
        cause = f"a tile operation has one or two axes, not {shape_text(shape)}"
        raise SimtError(cause, cure="index the other axes, in a loop if need be")
    if is_number(value):
        check_same_in_all_threads(value)
        source: Tile = Expression(shape, kind_of(value), lambda index: value, ())
    elif isinstance(value, Tile):
        source = broadcast(value, shape)
    else:
        raise SimtError(f"a tile cannot take {describe(value)}", cure="assign a tile or a number")
    check_fresh(source)
    for view in (target, *source.views):
        check_same_in_all_threads(*view.locate((0,) * len(shape))[0])

    operation = Operation(choose_mapping(target, source))
    with out.aside() as lines, out.setting(operation=operation), _each_share(operation.mapping):
        _compute(operation, target, source)
    if operation.overwrites_its_source():
        assign(target, stored(source))
    else:
        out.order(operation.accesses())
        out.extend(lines)


@contextmanager
def _each_share(mapping: Mapping) -> Iterator[None]:
    """Run the body for each share of the work, whose number is `w`."""
    out = writer()
    shares, threads, first = mapping.shares, out.threads, f"simt::fresh({bare(out.thread())})"
    whole_warps = shares % out.lanes == 0
    if shares <= threads:
        with out.nested("{"):
            out.emit(f"const int w = {first};")
            spread = Spread.WARP if whole_warps else Spread.LANE
            with out.only_if(shares == threads or scalar(f"(w < {shares})", "bool", spread)):
                yield
    elif whole_warps:
        out.emit("#pragma nounroll")
        with out.nested(f"for (int w = {first}; w < {shares}; w += {threads}) {{"):
            yield
    else:
        test = f"simt_any_left(w < {shares}, entered)"
        with out.nested(f"for (int w = {first}, entered = vx_thread_mask(); {test}; w += {threads}) {{"):
            yield


@contextmanager
def _unrolled(count: int) -> Iterator[Any]:
    out = writer()
    out.operation.known = {}
    with out.nested(f"UNROLLED({UNROLLED_NAME}, {count}) {{") if count > 1 else nullcontext():
        yield integer(UNROLLED_NAME, Spread.BLOCK, 0, count - 1)


def _compute(operation: Operation, target: View, source: Tile) -> None:
    """All loads come before all stores, so that they overlap, and those that repeat are made once."""
    out, mapping = writer(), operation.mapping
    index_of = mapping.begin(integer("w", Spread.LANE, 0, mapping.shares - 1))
    total = ""
    if source.fold and source.fold.factors and isinstance(mapping, Fragments) and mapping.multiplies:
        total = _multiply_on_tensor_cores(mapping, *source.fold.factors)
    elif source.fold:
        total = _fold(source.fold, mapping.count, index_of)
    out.emit(f"{c_type(source.kind)} values[{mapping.count}];")
    with _unrolled(mapping.count) as e:
        if source.fold:
            operation.total = scalar(total.format(e=code(e)), kind_of(source.fold.start), Spread.LANE)
        out.emit(f"values[{bare(e)}] = {bare(source.at(index_of(e)), source.kind)};")
    if not _store_pairs(target, source, mapping.count, index_of):
        with _unrolled(mapping.count) as e:
            target.put(index_of(e), scalar(f"values[{bare(e)}]", source.kind, Spread.LANE))


def _store_pairs(target: View, source: Tile, count: int, index_of: Any) -> bool:
    """Store 16-bit elements as whole words, if each thread's are sure to pair up."""
    if count % 2:
        return False
    e = integer(UNROLLED_NAME, Spread.BLOCK, 0, count // 2 - 1)
    low, high = index_of(2 * e), index_of(2 * e + 1)
    if not target.is_one_word(low, high):
        return False
    with _unrolled(count // 2):
        halves = (scalar(f"values[{bare(2 * e + half)}]", source.kind, Spread.LANE) for half in (0, 1))
        target.put_pair(low, high, *halves)
    return True


def _fold(fold: Fold, count: int, index_of: Any) -> str:
    out, kind = writer(), kind_of(fold.start)
    out.emit(f"{c_type(kind)} totals[{count}];")
    out.emit(f"UNROLLED({UNROLLED_NAME}, {count}) totals[{UNROLLED_NAME}] = {bare(fold.start)};")
    out.emit(f"#pragma unroll {max(1, _UNROLLED_STEPS // count)}")
    with out.nested(f"for (int k = 0; k < {fold.length}; k++) {{"), _unrolled(count) as e:
        total = scalar(f"totals[{bare(e)}]", kind, Spread.LANE)
        k = integer("k", Spread.BLOCK, 0, fold.length - 1)
        out.emit(f"{code(total)} = {bare(fold.step(total, index_of(e), k), kind)};")
    return "totals[{e}]"


def _multiply_on_tensor_cores(mapping: Fragments, a: Tile, b: Tile) -> str:
    out, depth = writer(), a.shape[1]
    row, column = mapping.operand_origin(integer("w", Spread.LANE, 0, mapping.shares - 1))
    out.emit(f"simt::Fragment totals[{mapping.width}];")
    out.emit(f"UNROLLED({UNROLLED_NAME}, {mapping.width}) totals[{UNROLLED_NAME}] = simt::zero_fragment();")
    out.emit("#pragma nounroll")
    with out.nested(f"for (int k = 0; k < {depth}; k += 8) {{"):
        k = integer("k", Spread.BLOCK, 0, depth - 8, ~7)
        out.emit("simt::Fragment left, right;")
        with _unrolled(8) as e:
            out.emit(f"left.reg[{code(e)}] = {bare(a.at((row, k + e)), 'f32')};")
        for part in range(mapping.width):
            with _unrolled(8) as e:
                element = b.at((k + e, apply("add", column, part * mapping.size)))
                out.emit(f"right.reg[{code(e)}] = {bare(element, 'f32')};")
            out.emit(f"simt::mma<{part}>(totals[{part}], left, right);")
    return "totals[{e} / 8].reg[{e} % 8]"
