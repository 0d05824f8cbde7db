// fp16 and bf16 as storage: conversions of their bits, rounding to nearest-even, without branches.
#pragma once
#include <simt/select.h>

SIMT_INLINE float simt_bf16_to_float(uint16_t bits) { return simt_bits_float((uint32_t)bits << 16); }

SIMT_INLINE uint16_t simt_float_to_bf16(float value) {
  const uint32_t bits = simt_float_bits(value);
  return vx_cmov(value == value, (bits + 0x7fff + (bits >> 16 & 1)) >> 16, 0x7fc0);
}

SIMT_INLINE float simt_f16_to_float(uint16_t bits) {
  const uint32_t magnitude = bits & 0x7fff;
  // The product moves the exponent's bias, and normalises a subnormal.
  const uint32_t finite = simt_float_bits(simt_bits_float(magnitude << 13) * 0x1p112f);
  const uint32_t infinite = simt_opaque(-(uint32_t)(magnitude >= 0x7c00)) & 0x7f800000;
  return simt_bits_float(finite | infinite | (uint32_t)(bits & 0x8000) << 16);
}

SIMT_INLINE uint16_t simt_float_to_f16(float value) {
  const uint32_t bits = simt_float_bits(value), magnitude = bits & 0x7fffffff;
  const uint32_t normal = (magnitude - (112u << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
  // Floats near 0.5 are spaced as fp16's subnormals are, so the adder does the rounding.
  const uint32_t subnormal = simt_float_bits(simt_bits_float(magnitude) + 0.5f) - simt_float_bits(0.5f);
  const uint32_t rounded = simt_minu(vx_cmov(magnitude < 113u << 23, subnormal, normal), 0x7c00);
  return vx_cmov(value == value, rounded | (bits >> 16 & 0x8000), 0x7e00);
}
