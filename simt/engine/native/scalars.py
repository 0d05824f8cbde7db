"""Bit and float operations that Python has no operator for."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.imputils import RefType, iternext_impl
from numba.extending import lower_builtin, models, register_model

from simt.engine.native.compiler import Builder, inlined, primitive
from simt.engine.native.types import INT

_WORD = ir.IntType(32)
_TRUE = ir.IntType(1)(1)


def call_intrinsic(builder: Builder, name: str, *operands: Any) -> Any:
    """Call an LLVM intrinsic whose result has its first operand's type."""
    shape = ir.FunctionType(operands[0].type, [operand.type for operand in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), operands)


@primitive
def lowest_bit(builder: Builder, mask: int) -> int:
    """The index of the lowest set bit; 64 if there is none."""
    return builder.cttz(mask, ir.IntType(1)(0))


@primitive
def highest_bit(builder: Builder, mask: int) -> int:
    """The index of the highest set bit; -1 if there is none."""
    return builder.sub(INT(63), builder.ctlz(mask, ir.IntType(1)(0)))


@primitive
def count_bits(builder: Builder, mask: int) -> int:
    return builder.ctpop(mask)


@primitive
def rotate_right(builder: Builder, mask: int, count: int) -> int:
    return call_intrinsic(builder, "llvm.fshr.i64", mask, mask, count)


@primitive
def signed_word(builder: Builder, word: int) -> int:
    return builder.sext(builder.trunc(word, _WORD), INT)


@primitive
def choose(builder: Builder, condition: bool, if_true: int, if_false: int) -> int:
    """A conditional expression without a branch for the host to mispredict."""
    chosen = builder.select(condition, if_true, if_false)
    chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
    return chosen


@primitive
def seldom(builder: Builder, condition: bool) -> bool:
    """The condition itself. The code that runs when it holds is kept out of the usual way."""
    return call_intrinsic(builder, "llvm.expect.i1", condition, ir.IntType(1)(0))


@inlined
def next_in_turn(mask: int, pointer: int) -> int:
    """Round robin: the first set bit at or after `pointer`, wrapping round. `mask` must not be 0."""
    return (pointer + lowest_bit(rotate_right(mask, pointer))) & 63


@primitive
def single_value(builder: Builder, word: int) -> float:
    """The value of binary32 bits."""
    return builder.fpext(builder.bitcast(builder.trunc(word, _WORD), ir.FloatType()), ir.DoubleType())


@primitive
def double_bits(builder: Builder, value: float) -> int:
    return builder.bitcast(value, INT)


@primitive
def double_value(builder: Builder, bits: int) -> float:
    return builder.bitcast(bits, ir.DoubleType())


@primitive
def square_root(builder: Builder, value: float) -> float:
    return call_intrinsic(builder, "llvm.sqrt.f64", value)


@primitive
def call_address(builder: Builder, address: int, first: int, second: int, third: int) -> int:
    """Call a C function of three integers."""
    callee = builder.inttoptr(address, ir.FunctionType(INT, [INT] * 3).as_pointer())
    return builder.call(callee, [first, second, third])


class _SetBitsType(types.SimpleIteratorType):  # type: ignore[name-defined]
    def __init__(self) -> None:
        super().__init__("SetBits", types.int64)


@register_model(_SetBitsType)
class _SetBitsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, INT.as_pointer())


if TYPE_CHECKING:
    _SetBits = Iterator[int]
else:
    _SetBits = _SetBitsType()


@primitive
def set_bits(builder: Builder, mask: int) -> _SetBits:
    """The indices of the set bits, lowest first, for a `for` loop."""
    remaining = cgutils.alloca_once(builder, INT)
    builder.store(mask, remaining)
    return remaining


def _next_set_bit(context: Any, builder: Builder, signature: Any, arguments: Any, result: Any) -> None:
    mask = builder.load(arguments[0])
    result.set_valid(builder.icmp_unsigned("!=", mask, INT(0)))
    result.yield_(builder.cttz(mask, _TRUE))
    builder.store(builder.and_(mask, builder.sub(mask, INT(1))), arguments[0])


lower_builtin("iternext", _SetBitsType)(iternext_impl(RefType.UNTRACKED)(_next_set_bit))
