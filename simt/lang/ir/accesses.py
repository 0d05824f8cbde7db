"""The elements of arrays that a statement reads and writes."""

from collections.abc import Iterator
from dataclasses import dataclass

from simt.lang.ir.buffers import Buffer, source_of
from simt.lang.ir.elements import reads_of
from simt.lang.ir.statements import Let, Statement, Store, TileAssign, UnitCommand, walk
from simt.lang.ir.values import LOADS, Index, atoms_of


@dataclass(frozen=True)
class BufferAccess:
    statement: Statement
    buffer: Buffer
    index: Index
    writes: bool


def own_accesses(statement: Statement) -> Iterator[BufferAccess]:
    """Not those of the statements in it. Reads come first."""
    if isinstance(statement, TileAssign):
        yield from (BufferAccess(statement, *read, False) for read in reads_of(*statement.formulas()))
        yield BufferAccess(statement, statement.target.buffer, statement.target.spot.index, True)
    elif isinstance(statement, Let):
        loads = (atom for atom in atoms_of([statement.value]) if atom.operator in LOADS)
        yield from (
            BufferAccess(statement, source_of(atom).buffer, atom.operands[:-1], False) for atom in loads
        )
    elif isinstance(statement, Store):
        yield from (
            BufferAccess(statement, statement.buffer, spot.index, True) for spot, _ in statement.values
        )
    elif isinstance(statement, UnitCommand):
        for window, writes in statement.windows():
            yield BufferAccess(statement, window.buffer, window.spot.index, writes)


def accesses(statement: Statement) -> Iterator[BufferAccess]:
    return (access for inner in walk((statement,)) for access in own_accesses(inner))
