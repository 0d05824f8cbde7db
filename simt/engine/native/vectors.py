"""Operations on `Words` and `Bytes`, as generic LLVM vectors. A comparison gives one bit for each lane."""

import operator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing import templates
from numba.extending import lower_builtin

from simt.engine.native.compiler import Builder, primitive
from simt.engine.native.layout import U8, U32, Array, Bytes, Words
from simt.engine.native.scalars import call_intrinsic
from simt.engine.native.types import BYTES, INT, WORDS, numba_type

_WORD = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), 8)
_LONGS = ir.VectorType(INT, 8)


def _splat(builder: Builder, value: Any, vector: Any) -> Any:
    first = builder.insert_element(vector(None), builder.trunc(value, vector.element), _WORD(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_WORD, vector.count)(None))


def _to_mask(builder: Builder, conditions: Any) -> Any:
    return builder.zext(builder.bitcast(conditions, ir.IntType(conditions.type.count)), INT)


def _select(builder: Builder, mask: Any, if_set: Any, if_clear: Any) -> Any:
    count = if_set.type.count
    conditions = builder.bitcast(builder.trunc(mask, ir.IntType(count)), ir.VectorType(ir.IntType(1), count))
    return builder.select(conditions, if_set, if_clear)


def _define_operator(operation: Any, instruction: str) -> None:
    words = numba_type(Words)

    def lower(context: Any, builder: Builder, signature: Any, arguments: Any) -> Any:
        left, right = arguments
        return getattr(builder, instruction)(
            left, right if right.type == WORDS else _splat(builder, right, WORDS)
        )

    cases = [words(words, words), words(words, types.int64)]
    templates.infer_global(operation)(templates.make_concrete_template(instruction, operation, cases))
    for case in cases:
        lower_builtin(operation, *case.args)(lower)


for _operation, _instruction in {
    operator.add: "add",
    operator.sub: "sub",
    operator.mul: "mul",
    operator.and_: "and_",
    operator.or_: "or_",
    operator.xor: "xor",
    operator.lshift: "shl",
    operator.rshift: "lshr",
}.items():
    _define_operator(_operation, _instruction)


@primitive
def splat(builder: Builder, value: int) -> Words:
    return _splat(builder, value, WORDS)


def _prefetch(builder: Builder, address: Any) -> None:
    """Have the host start bringing a line into its L2 cache. No address can make this fault."""
    operands = [address, _WORD(0), _WORD(2), _WORD(1)]  # for reading, kept a while, as data
    shape = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
    builder.call(cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0"), operands)


@primitive
def prefetch_words(builder: Builder, words: Array[U32]) -> None:
    _prefetch(builder, words)


@primitive
def prefetch_bytes(builder: Builder, values: Array[U8]) -> None:
    _prefetch(builder, values)


@primitive
def lane_numbers(builder: Builder) -> Words:
    return WORDS(list(range(8)))


@primitive
def load(builder: Builder, source: Array[U32]) -> Words:
    return builder.load(builder.bitcast(source, WORDS.as_pointer()), align=4)


@primitive
def store(builder: Builder, target: Array[U32], value: Words) -> None:
    builder.store(value, builder.bitcast(target, WORDS.as_pointer()), align=4)


@primitive
def load_fours(builder: Builder, low: Array[U32], high: Array[U32]) -> Words:
    """Four words from each place."""
    four = ir.VectorType(_WORD, 4).as_pointer()
    halves = [builder.load(builder.bitcast(source, four), align=4) for source in (low, high)]
    return builder.shuffle_vector(*halves, WORDS(list(range(8))))


@primitive
def gather(builder: Builder, source: Array[U32], indices: Words) -> Words:
    words, result = builder.bitcast(source, _WORD.as_pointer()), WORDS(None)
    for lane in map(_WORD, range(8)):
        place = builder.gep(words, [builder.zext(builder.extract_element(indices, lane), INT)])
        result = builder.insert_element(result, builder.load(place, align=4), lane)
    return result


def _widened(builder: Builder, source: Any, bits: int) -> Any:
    narrow = ir.VectorType(ir.IntType(bits), 8)
    return builder.zext(builder.load(builder.bitcast(source, narrow.as_pointer()), align=1), WORDS)


def _store_narrowed(builder: Builder, target: Any, value: Any, bits: int) -> None:
    narrow = ir.VectorType(ir.IntType(bits), 8)
    builder.store(builder.trunc(value, narrow), builder.bitcast(target, narrow.as_pointer()), align=1)


@primitive
def bytes_of(builder: Builder, words: Array[U32]) -> Array[U8]:
    return words


@primitive
def load_low_halves(builder: Builder, source: Array[U8]) -> Words:
    return _widened(builder, source, 16)


@primitive
def load_low_bytes(builder: Builder, source: Array[U8]) -> Words:
    return _widened(builder, source, 8)


@primitive
def store_low_halves(builder: Builder, target: Array[U8], value: Words) -> None:
    _store_narrowed(builder, target, value, 16)


@primitive
def store_low_bytes(builder: Builder, target: Array[U8], value: Words) -> None:
    _store_narrowed(builder, target, value, 8)


@primitive
def select(builder: Builder, mask: int, if_set: Words, if_clear: Words) -> Words:
    # Spelt out, as LLVM would unpack eight mask bits one by one.
    bits = builder.and_(_splat(builder, mask, WORDS), WORDS([1 << lane for lane in range(8)]))
    return builder.select(builder.icmp_unsigned("!=", bits, WORDS(None)), if_set, if_clear)


@primitive
def where_less(builder: Builder, left: Words, right: Words, if_less: Words, otherwise: Words) -> Words:
    """`select(less(left, right), ...)`, without the way through a mask."""
    return builder.select(builder.icmp_signed("<", left, right), if_less, otherwise)


@primitive
def minimum(builder: Builder, left: Words, right: Words) -> Words:
    return call_intrinsic(builder, "llvm.smin.v8i32", left, right)


@primitive
def maximum(builder: Builder, left: Words, right: Words) -> Words:
    return call_intrinsic(builder, "llvm.smax.v8i32", left, right)


@primitive
def permute(builder: Builder, value: Words, sources: Words) -> Words:
    """Lane l of the result is lane `sources[l] % 8` of `value`."""
    # Without the fence, LLVM would load a vector that comes straight from memory one element at a time.
    fenced = call_intrinsic(builder, "llvm.arithmetic.fence.v8f32", builder.bitcast(value, _FLOATS))
    value = builder.bitcast(fenced, WORDS)
    in_range = builder.and_(sources, WORDS([7] * 8))
    result = WORDS(None)
    for lane in map(_WORD, range(8)):
        element = builder.extract_element(value, builder.extract_element(in_range, lane))
        result = builder.insert_element(result, element, lane)
    return result


@primitive
def equal(builder: Builder, left: Words, right: Words) -> int:
    return _to_mask(builder, builder.icmp_signed("==", left, right))


@primitive
def less(builder: Builder, left: Words, right: Words) -> int:
    return _to_mask(builder, builder.icmp_signed("<", left, right))


@primitive
def less_unsigned(builder: Builder, left: Words, right: Words) -> int:
    return _to_mask(builder, builder.icmp_unsigned("<", left, right))


@primitive
def at_most(builder: Builder, values: Array[int], limit: int) -> int:
    """Which of eight 64-bit integers are no more than `limit`."""
    longs = builder.load(builder.bitcast(values, _LONGS.as_pointer()), align=8)
    return _to_mask(builder, builder.icmp_signed("<=", longs, _splat(builder, limit, _LONGS)))


@primitive
def shift_right_signed(builder: Builder, value: Words, count: Words) -> Words:
    return builder.ashr(value, count)


@primitive
def multiply_high(builder: Builder, left: Words, right: Words) -> Words:
    """The upper halves of the unsigned products."""
    product = builder.mul(builder.zext(left, _LONGS), builder.zext(right, _LONGS))
    return builder.trunc(builder.lshr(product, _LONGS([32] * 8)), WORDS)


# Float operations take and give binary32 bits, and round to nearest even.


def _floats(builder: Builder, *operands: Any) -> list[Any]:
    return [builder.bitcast(operand, _FLOATS) for operand in operands]


@primitive
def float_add(builder: Builder, left: Words, right: Words) -> Words:
    return builder.bitcast(builder.fadd(*_floats(builder, left, right)), WORDS)


@primitive
def float_multiply(builder: Builder, left: Words, right: Words) -> Words:
    return builder.bitcast(builder.fmul(*_floats(builder, left, right)), WORDS)


@primitive
def float_divide(builder: Builder, left: Words, right: Words) -> Words:
    return builder.bitcast(builder.fdiv(*_floats(builder, left, right)), WORDS)


@primitive
def float_fused(builder: Builder, left: Words, right: Words, addend: Words) -> Words:
    operands = _floats(builder, left, right, addend)
    return builder.bitcast(call_intrinsic(builder, "llvm.fma.v8f32", *operands), WORDS)


@primitive
def float_root(builder: Builder, value: Words) -> Words:
    return builder.bitcast(call_intrinsic(builder, "llvm.sqrt.v8f32", *_floats(builder, value)), WORDS)


@primitive
def float_to_integral(builder: Builder, value: Words) -> Words:
    return builder.bitcast(call_intrinsic(builder, "llvm.rint.v8f32", *_floats(builder, value)), WORDS)


@primitive
def float_to_int(builder: Builder, value: Words) -> Words:
    """Truncate. Every lane must be in range."""
    return builder.fptosi(*_floats(builder, value), WORDS)


@primitive
def float_from_int(builder: Builder, value: Words) -> Words:
    return builder.bitcast(builder.sitofp(value, _FLOATS), WORDS)


@primitive
def splat_byte(builder: Builder, value: int) -> Bytes:
    return _splat(builder, value, BYTES)


@primitive
def load_bytes(builder: Builder, source: Array[U8]) -> Bytes:
    return builder.load(builder.bitcast(source, BYTES.as_pointer()), align=1)


@primitive
def byte_at(builder: Builder, value: Bytes, lane: int) -> int:
    return builder.zext(builder.extract_element(value, builder.and_(lane, INT(31))), INT)


@primitive
def stored_byte(builder: Builder, values: Array[Bytes], lane: int) -> int:
    """`byte_at(values[0], lane)`, for which LLVM would first copy the vector to the stack."""
    return builder.zext(builder.load(builder.gep(values, [builder.and_(lane, INT(31))])), INT)


@primitive
def select_bytes(builder: Builder, mask: int, if_set: Bytes, if_clear: Bytes) -> Bytes:
    return _select(builder, mask, if_set, if_clear)


@primitive
def add_to_bytes(builder: Builder, value: Bytes, mask: int, addend: int) -> Bytes:
    return builder.add(value, _select(builder, mask, _splat(builder, addend, BYTES), BYTES(None)))


@primitive
def bytes_equal(builder: Builder, value: Bytes, wanted: int) -> int:
    return _to_mask(builder, builder.icmp_signed("==", value, _splat(builder, wanted, BYTES)))


@primitive
def bytes_below(builder: Builder, value: Bytes, limit: int) -> int:
    return _to_mask(builder, builder.icmp_signed("<", value, _splat(builder, limit, BYTES)))
