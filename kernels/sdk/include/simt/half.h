// fp16 and bf16 as storage: conversions of their bits, rounding to nearest-even, without branches.
#pragma once
#include <simt/select.h>

SIMT_INLINE float simt_bf16_to_float(uint16_t bits) { return simt_bits_float((uint32_t)bits << 16); }

SIMT_INLINE uint16_t simt_float_to_bf16(float value) {
  const uint32_t bits = simt_float_bits(value);
  return vx_cmov(value == value, (bits + 0x7fff + (bits >> 16 & 1)) >> 16, 0x7fc0);
}

SIMT_INLINE float simt_f16_to_float(uint16_t bits) {
  // With the top of the exponent set, this is 2^112 times a normal number, and infinities and NaNs are right.
  float value = simt_bits_float((uint32_t)(int16_t)bits << 13 | 0x70000000), normal, subnormal;
  // A subnormal has gained a leading 1. Taking it off gives the smaller result for subnormals alone.
  // Given these steps one by one, clang interleaves several conversions until the registers spill.
  __asm__(
      "fabs.s %1, %0\n"
      "fmadd.s %2, %1, %4, %5\n"
      "fmul.s %1, %1, %3\n"
      "fmin.s %1, %1, %2\n"
      "fsgnj.s %0, %1, %0"
      : "+" SIMT_FLOAT_REGISTER(value), "=&" SIMT_FLOAT_REGISTER(normal), "=&" SIMT_FLOAT_REGISTER(subnormal)
      : SIMT_FLOAT_REGISTER(0x1p-112f), SIMT_FLOAT_REGISTER(0x1p-111f), SIMT_FLOAT_REGISTER(-0x1p-14f));
  return value;
}

SIMT_INLINE uint16_t simt_float_to_f16(float value) {
  const uint32_t bits = simt_float_bits(value), magnitude = bits & 0x7fffffff;
  const uint32_t normal = (magnitude - (112u << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
  // Floats near 0.5 are spaced as fp16's subnormals are, so the adder does the rounding.
  const uint32_t subnormal = simt_float_bits(simt_bits_float(magnitude) + 0.5f) - simt_float_bits(0.5f);
  const uint32_t rounded = simt_minu(vx_cmov(magnitude < 113u << 23, subnormal, normal), 0x7c00);
  return vx_cmov(value == value, rounded | (bits >> 16 & 0x8000), 0x7e00);
}
