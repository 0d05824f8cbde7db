"""What codes stand for."""

from simt.engine.native.compiler import inlined
from simt.engine.state.gemmini import Gemmini, GemminiOp
from simt.engine.state.gemmini_codes import Funct
from simt.engine.state.mx import CODES, DIM, TABLE_BYTES, TABLES, Format, Mx


@inlined
def block_edge(format: int) -> int:
    """The rows and columns of C that one block product makes."""
    return DIM if format == Format.FP8 else 2 * DIM


@inlined
def sends_groups(unit: Gemmini, operation: GemminiOp) -> bool:
    """Whether it is part of an MX loop's store."""
    return unit.is_mx and operation.command.funct == Funct.MVOUT_SPAD


@inlined
def table_value(mx: Mx, side: int, table: int, index: int) -> int:
    """As binary32."""
    place = (side * TABLES + (table & (TABLES - 1))) * TABLE_BYTES + (6 * index >> 3)
    code = (mx.tables[place] | mx.tables[place + 1] << 8) >> (6 * index & 7) & 63
    return mx.values[Format.FP6 * CODES + code]


@inlined
def operand_value(mx: Mx, format: int, side: int, table: int, byte: int, nibble: int) -> int:
    """As binary32."""
    code = byte if format == Format.FP8 else byte >> 4 * nibble & 15
    return table_value(mx, side, table, code) if format == Format.FP6 else mx.values[format * CODES + code]


@inlined
def accumulator_place(format: int, block: int, y: int) -> int:
    """Where a row of a block of C starts. In fp8, four blocks lie side by side."""
    if format == Format.FP8:
        return (((block >> 2) * DIM + y) * 4 + (block & 3)) * DIM
    return (block * 2 * DIM + y) * 2 * DIM
