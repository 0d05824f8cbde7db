"""Conversions between binary16 and binary32 on `Words`. All round to nearest even and keep subnormals.

On a CPU with no instructions for them, LLVM would call a runtime library that the engine does not link, so
there they are spelt out in binary32 and integer arithmetic.
"""

from functools import cache
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir

from simt.engine.native.compiler import Builder, primitive
from simt.engine.native.layout import Words
from simt.engine.native.processor import host_features
from simt.engine.native.types import WORDS

_FLOATS = ir.VectorType(ir.FloatType(), 8)
_HALVES = ir.VectorType(ir.HalfType(), 8)
_SHORTS = ir.VectorType(ir.IntType(16), 8)
_SIGN = 1 << 31
_EXPONENT = 0xFF << 23
_EXTRA_BITS = 13  # of binary32's fraction
_REBIAS = 2.0 ** (127 - 15)
_HALF_NAN = 0x7E00


@cache
def _host_converts() -> bool:
    return llvm.get_process_triple().startswith(("aarch64", "arm64")) or "+f16c" in host_features().split(",")


def _words(value: int) -> Any:
    return WORDS([value] * 8)


def _scale(builder: Builder, bits: Any, factor: float) -> Any:
    return builder.bitcast(builder.fmul(builder.bitcast(bits, _FLOATS), _FLOATS([factor] * 8)), WORDS)


def _rounded_magnitude(builder: Builder, value: Any) -> Any:
    """Adding and taking away a power of two whose last place is binary16's drops the bits below it."""
    exponent = builder.and_(value, _words(_EXPONENT))
    for comparison, limit in (("<", _words(127 - 14 << 23)), (">", _words(127 + 16 << 23))):
        exponent = builder.select(builder.icmp_signed(comparison, exponent, limit), limit, exponent)
    shifter = builder.bitcast(builder.add(exponent, _words(_EXTRA_BITS << 23)), _FLOATS)
    magnitude = builder.bitcast(builder.and_(value, _words(_SIGN - 1)), _FLOATS)
    rounded = builder.fsub(builder.fadd(magnitude, shifter), shifter)
    return _scale(builder, _scale(builder, rounded, _REBIAS), 1 / _REBIAS)  # overflows where binary16 does


@primitive
def half_to_float(builder: Builder, value: Words) -> Words:
    """Widen the binary16 in the low half of each word. The high half is ignored."""
    if _host_converts():
        halves = builder.bitcast(builder.trunc(value, _SHORTS), _HALVES)
        return builder.bitcast(builder.fpext(halves, _FLOATS), WORDS)
    fields = builder.shl(builder.and_(value, _words(0x7FFF)), _words(_EXTRA_BITS))
    is_finite = builder.icmp_signed("<", fields, _words(0x1F << 23))
    magnitude = builder.select(
        is_finite, _scale(builder, fields, _REBIAS), builder.or_(fields, _words(_EXPONENT))
    )
    return builder.or_(magnitude, builder.shl(builder.and_(value, _words(0x8000)), _words(16)))


@primitive
def round_to_half(builder: Builder, value: Words) -> Words:
    """The nearest binary16 value, still as binary32. A NaN stays some NaN."""
    if _host_converts():
        halves = builder.fptrunc(builder.bitcast(value, _FLOATS), _HALVES)
        return builder.bitcast(builder.fpext(halves, _FLOATS), WORDS)
    return builder.or_(_rounded_magnitude(builder, value), builder.and_(value, _words(_SIGN)))


@primitive
def float_to_half(builder: Builder, value: Words) -> Words:
    """The nearest binary16, in the low half of each word. Every NaN becomes 0x7e00."""
    floats = builder.bitcast(value, _FLOATS)
    if _host_converts():
        bits = builder.zext(builder.bitcast(builder.fptrunc(floats, _HALVES), _SHORTS), WORDS)
    else:
        fields = builder.lshr(
            _scale(builder, _rounded_magnitude(builder, value), 1 / _REBIAS), _words(_EXTRA_BITS)
        )
        sign = builder.lshr(builder.and_(value, _words(_SIGN)), _words(16))
        bits = builder.or_(builder.and_(fields, _words(0x7FFF)), sign)
    return builder.select(builder.fcmp_unordered("uno", floats, floats), _words(_HALF_NAN), bits)
