"""Lets warps with no access in flight pass a barrier without a fence, which costs the cluster's bus."""

from dataclasses import replace

from simt.lang.ir.buffers import BufferRole
from simt.lang.ir.elements import reads_of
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
    Statement,
    TileAssign,
    UnitCommand,
    While,
)
from simt.lang.ir.values import LOADS, Spread, atoms_of, spread_of
from simt.lang.passes.products import is_on_tensor_cores


def leaves_nothing_in_flight(operation: TileAssign) -> bool:
    # The tensor core has waited for all its operands.
    reads = reads_of(operation.element) if is_on_tensor_cores(operation) else reads_of(*operation.formulas())
    return all(each.role is BufferRole.REGISTERS for each in (operation.target.buffer, *dict(reads)))


class _Tracker:
    """`busy` counts the block's warps, from the first, that may have used memory since the last barrier."""

    def __init__(self, kernel: KernelIr) -> None:
        self._lanes, self._all = kernel.block.lanes, kernel.block.group.warps
        self.busy = 0

    def body(self, body: Body) -> Body:
        return tuple(map(self._statement, body))

    def _statement(self, statement: Statement) -> Statement:
        if isinstance(statement, Barrier):
            busy, self.busy = self.busy, 0
            return replace(statement, fencing_warps=busy) if 2 * busy <= self._all else statement
        if (
            isinstance(statement, If)
            and spread_of(statement.condition) == Spread.BLOCK
            and not statement.group
        ):
            entry, then = self.busy, self.body(statement.then)
            after, self.busy = self.busy, entry
            otherwise = self.body(statement.otherwise)
            self.busy = max(self.busy, after)
            return replace(statement, then=then, otherwise=otherwise)
        if isinstance(statement, While) and statement.spread == Spread.BLOCK:
            while True:
                entry, test = self.busy, self.body(statement.test)
                at_exit, body = self.busy, self.body(statement.body)
                if self.busy <= entry:
                    self.busy = at_exit
                    return replace(statement, test=test, body=body)
        self.busy = max(self.busy, self._warps_of(statement))
        return statement

    def _warps_of(self, statement: Statement) -> int:
        if isinstance(statement, TileAssign) and statement.mapping:
            if leaves_nothing_in_flight(statement):
                return 0
            first = statement.mapping.first_warp if isinstance(statement.mapping, WordMapping) else 0
            return min(self._all, first + -(-statement.mapping.shares // self._lanes))
        if isinstance(statement, Let):
            return self._all * any(atom.operator in LOADS for atom in atoms_of([statement.value]))
        if isinstance(statement, If) and not statement.group:
            return max(map(self._warps_of, (*statement.then, *statement.otherwise)), default=0)
        if isinstance(statement, UnitCommand):
            return 1  # the first thread sends it
        return 0 if isinstance(statement, Declare | Assign | Label) else self._all


def spare_fences(kernel: KernelIr) -> KernelIr:
    return replace(kernel, body=_Tracker(kernel).body(kernel.body))
