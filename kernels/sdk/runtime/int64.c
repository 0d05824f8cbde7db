// 64-bit division and conversions, which the compiler calls. They work on halves, because clang makes
// branches of 64-bit comparisons and shifts.
#include <simt/math.h>

#include "runtime.h"

SIMT_INLINE uint64_t join(uint32_t high, uint32_t low) { return (uint64_t)high << 32 | low; }

// -value if `sign` is all ones, and value if it is 0.
SIMT_INLINE uint64_t apply_sign(uint64_t value, uint32_t sign) {
  sign = simt_opaque(sign);
  const uint32_t low = ((uint32_t)value ^ sign) - sign;
  return join(((uint32_t)(value >> 32) ^ sign) + (sign & simt_opaque(low == 0)), low);
}
SIMT_INLINE uint32_t sign_of(int64_t value) { return value >> 63; }
SIMT_INLINE uint64_t magnitude(int64_t value) { return apply_sign(value, sign_of(value)); }

// Long division, one bit a step: the quotient is shifted in as the dividend is shifted out.
SIMT_INLINE uint64_t divide(uint64_t dividend, uint64_t divisor, uint64_t *remainder) {
  const uint32_t divisor_high = divisor >> 32, divisor_low = divisor;
  uint32_t high = 0, low = 0;
#pragma nounroll
  for (int step = 0; step < 64; step++) {
    high = high << 1 | low >> 31;
    low = low << 1 | (uint32_t)(dividend >> 63);
    const uint32_t borrow = simt_opaque(low < divisor_low);
    const uint32_t fits = vx_cmov(high == divisor_high, borrow ^ 1, high > divisor_high);
    high -= (divisor_high + borrow) & -fits;
    low -= divisor_low & -fits;
    dividend = dividend << 1 | fits;
  }
  *remainder = join(high, low);
  return dividend;
}

REPLACEABLE uint64_t __udivdi3(uint64_t a, uint64_t b) {
  uint64_t remainder;
  return divide(a, b, &remainder);
}
REPLACEABLE uint64_t __umoddi3(uint64_t a, uint64_t b) {
  uint64_t remainder;
  divide(a, b, &remainder);
  return remainder;
}
REPLACEABLE int64_t __divdi3(int64_t a, int64_t b) {
  return apply_sign(__udivdi3(magnitude(a), magnitude(b)), sign_of(a) ^ sign_of(b));
}
REPLACEABLE int64_t __moddi3(int64_t a, int64_t b) {
  return apply_sign(__umoddi3(magnitude(a), magnitude(b)), sign_of(a));
}

REPLACEABLE float __floatundisf(uint64_t value) {
  // Either sum has two exact terms, so it is rounded once. Bits far below the last place only break ties.
  const uint32_t high = value >> 32, low = value;
  const float small = (float)(uint32_t)(value >> 24) * 0x1p24f + (float)(low & 0xffffff);
  const uint32_t middle = (uint32_t)(value >> 16 & 0xffffff) | simt_opaque((low & 0xffff) != 0);
  const float large = (float)(high >> 8) * 0x1p40f + (float)middle * 0x1p16f;
  return simt_selectf(high >> 16, large, small);
}
REPLACEABLE float __floatdisf(int64_t value) {
  return simt_bits_float(simt_float_bits(__floatundisf(magnitude(value))) | sign_of(value) << 31);
}

REPLACEABLE uint64_t __fixunssfdi(float value) {
  const uint32_t high = value * 0x1p-32f;
  return join(high, value - (float)high * 0x1p32f);
}
REPLACEABLE int64_t __fixsfdi(float value) {
  return apply_sign(__fixunssfdi(__builtin_fabsf(value)), (int32_t)simt_float_bits(value) >> 31);
}
