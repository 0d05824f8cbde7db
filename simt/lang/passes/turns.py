"""Keeps two cores from holding stores to one line, where a cache writes back whole lines.

An array is safe if each line that is written at all is written by one warp, from its start. To write any
other, a block's cores take turns, with a flush after each. Clusters cannot, so one runs all the blocks.
"""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from simt.lang.ir.accesses import BufferAccess, accesses, own_accesses
from simt.lang.ir.buffers import Buffer, BufferRole
from simt.lang.ir.elements import element_atoms
from simt.lang.ir.kernel import KernelIr
from simt.lang.ir.mappings import Strips
from simt.lang.ir.statements import (
    Await,
    Barrier,
    Body,
    If,
    Routine,
    Signal,
    Statement,
    TileAssign,
    WarpGroup,
    While,
    axis_indices,
    walk,
)
from simt.lang.ir.values import Operator, Scalar, Spread, Value, spread_of
from simt.lang.passes.coherence import Touches, expanded
from simt.support.errors import SimtError, explain
from simt.target.defects import has_defect


class _Writes:
    def __init__(self, kernel: KernelIr) -> None:
        self._kernel, self._touches = kernel, Touches(kernel)
        self._line_bytes = kernel.block.config["l1d.line_bytes"]

    def to_shared_lines(
        self, body: Body, group: WarpGroup, from_first_lane: bool = True
    ) -> Iterator[BufferAccess]:
        """`from_first_lane` says that a lane is on only if those below it are."""
        for statement in body:
            for access in own_accesses(statement):
                is_global_write = access.writes and not access.buffer.is_shared
                if is_global_write and not (from_first_lane and self._owns_lines(access, group)):
                    yield access
            if isinstance(statement, If):
                inner, condition = statement.group or group, statement.condition
                for arm, keeps in (
                    (statement.then, self._keeps_first_lanes(condition, group)),
                    (statement.otherwise, spread_of(condition) != Spread.LANE),
                ):
                    yield from self.to_shared_lines(arm, inner, from_first_lane and keeps)
            elif isinstance(statement, While):
                together = from_first_lane and statement.spread != Spread.LANE
                yield from self.to_shared_lines(statement.test + statement.body, group, together)

    def _keeps_first_lanes(self, condition: Value, group: WarpGroup) -> bool:
        """As `i < n` does, if i counts the threads."""
        if not isinstance(condition, Scalar) or spread_of(condition) != Spread.LANE:
            return True
        atom = condition.atom
        if not atom or atom.operator not in (Operator.LT, Operator.LE) or not _are_integers(atom.operands):
            return False
        rest = expanded(atom.operands[0] - atom.operands[1]) - self._kernel.block.thread(group)
        return spread_of(rest) != Spread.LANE

    def _owns_lines(self, access: BufferAccess, group: WarpGroup) -> bool:
        block, statement, size = self._kernel.block, access.statement, access.buffer.dtype.size
        per_line, offset = (
            self._line_bytes // size,
            expanded(self._kernel.placed(access.buffer).offset(access.index)),
        )
        if isinstance(statement, TileAssign):
            cut = statement.mapping
            if not isinstance(cut, Strips) or cut.shape[cut.lane_axis] % per_line:
                return False
            along = axis_indices(cut.shape)[cut.lane_axis]
            start, in_warp = offset - along, cut.run * block.lanes
            is_run = along.atom not in {*element_atoms([start])}
        else:
            start, in_warp = offset - block.thread(group), block.lanes
            is_run = spread_of(start) != Spread.LANE
        return is_run and in_warp % per_line == 0 and self._touches.remainder(start, per_line) == 0


def _are_integers(values: tuple[Value, ...]) -> bool:
    return all(each.kind == "i32" if isinstance(each, Scalar) else isinstance(each, int) for each in values)


def writes_to_shared_lines(kernel: KernelIr) -> list[BufferAccess]:
    """Those that may share a line with another core's."""
    if not has_defect(kernel.block.config, "false_sharing"):
        return []
    found = _Writes(kernel).to_shared_lines(kernel.body, kernel.block.group)
    return [each for each in found if each.buffer.role in (BufferRole.OUTPUT, BufferRole.DUMP)]


def shared_outputs(kernel: KernelIr) -> list[BufferAccess]:
    """The writes that keep clusters from running side by side. Only one block writes a dump."""
    return [each for each in writes_to_shared_lines(kernel) if each.buffer.role is BufferRole.OUTPUT]


def _whole_lines(kernel: KernelIr) -> str:
    return f"write rows that start and end on multiples of {kernel.block.config['l1d.line_bytes']} bytes"


def one_cluster_notes(kernel: KernelIr) -> list[dict[str, str]]:
    """One for each array that keeps all the blocks on one cluster."""
    writes = shared_outputs(kernel) if kernel.block.is_alone and kernel.block_count > 1 else []
    messages = (
        explain(
            f"one cluster runs all the blocks: two could write one cache line of '{each.buffer.name}'",
            str(each.statement.place),
            _whole_lines(kernel),
        )
        for each in {each.buffer.storage: each for each in writes}.values()
    )
    return [{"kind": "one-cluster", "message": message} for message in messages]


def _waits_for_others(statement: Statement) -> bool:
    return any(
        isinstance(each, Barrier | Signal | Await) or (isinstance(each, If) and each.group)
        for each in walk((statement,))
    )


def _in_turns(kernel: KernelIr, arrays: set[Buffer], group: WarpGroup, body: Body) -> Body:
    """Nothing orders threads between two barriers, so one turn serves all the writes there."""
    sizes = (group.barrier, group.warps // kernel.block.cores)
    result: list[Statement] = []
    for waits, statements in itertools.groupby(body, _waits_for_others):
        run = list(statements)
        if waits:
            for each in run:
                own = (each.group if isinstance(each, If) else None) or group
                result.append(each.with_bodies(partial(_in_turns, kernel, arrays, own)))
            continue
        writers = [
            number
            for number, each in enumerate(run)
            if any(access.writes and access.buffer.storage in arrays for access in accesses(each))
        ]
        if writers:
            run.insert(writers[-1] + 1, Routine("simt::end_turn", (), sizes, place=run[writers[-1]].place))
            run.insert(writers[0], Routine("simt::await_turn", (), sizes, place=run[writers[0]].place))
        result += run
    return tuple(result)


def _refuse_between_groups(kernel: KernelIr, writes: list[BufferAccess]) -> None:
    """Groups run side by side, so one's turn on one core may meet another's on the next."""
    uses = [
        (each.group, access)
        for each in walk(kernel.body)
        if isinstance(each, If) and each.group
        for access in accesses(each)
    ]
    for write in writes:
        own = [(group, access) for group, access in uses if access.buffer.storage is write.buffer.storage]
        if len({group for group, _ in own}) > 1 and any(access.writes for _, access in own):
            raise SimtError(
                f"warp groups share '{write.buffer.name}', and here two cores may write one cache line "
                "of it, which loses stores on this machine",
                str(write.statement.place),
                f"{_whole_lines(kernel)}, or use a shared tile",
            )


def take_turns(kernel: KernelIr) -> KernelIr:
    writes = writes_to_shared_lines(kernel)
    if not writes or kernel.block.cores == 1:
        return kernel
    _refuse_between_groups(kernel, writes)
    arrays = {each.buffer.storage for each in writes}
    return replace(kernel, body=_in_turns(kernel, arrays, kernel.block.group, kernel.body))
