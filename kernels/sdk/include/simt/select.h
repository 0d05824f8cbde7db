// Choices without branches. RV32IMF has no conditional move, so clang makes a branch of every `?:`.
#pragma once
#include <simt/encoding.h>
#include <stdint.h>
#include <vx_intrinsics.h>

SIMT_INLINE uint32_t simt_float_bits(float value) {
  union {
    float value;
    uint32_t bits;
  } pun = {value};
  return pun.bits;
}
SIMT_INLINE float simt_bits_float(uint32_t bits) {
  union {
    uint32_t bits;
    float value;
  } pun = {bits};
  return pun.value;
}

// The same value, about which the optimiser then knows nothing. Wrap a comparison in it before doing
// arithmetic on the result, or clang finds the select again.
SIMT_INLINE uint32_t simt_opaque(uint32_t value) {
  __asm__("" : "+r"(value));
  return value;
}

#ifdef __SIMT_MUON
// Radiance's own vx_intrinsics.h may be the one in use, and its vx_cmov is no instruction of Muon's.
SIMT_INLINE int32_t simt_select(int condition, int32_t a, int32_t b) { return condition ? a : b; }
#else
SIMT_INLINE int32_t simt_select(int condition, int32_t a, int32_t b) { return vx_cmov(condition, a, b); }
#endif
SIMT_INLINE float simt_selectf(int condition, float a, float b) {
  return simt_bits_float(simt_select(condition, simt_float_bits(a), simt_float_bits(b)));
}
SIMT_INLINE int32_t simt_min(int32_t a, int32_t b) { return simt_select(a < b, a, b); }
SIMT_INLINE int32_t simt_max(int32_t a, int32_t b) { return simt_select(a > b, a, b); }
SIMT_INLINE uint32_t simt_minu(uint32_t a, uint32_t b) { return simt_select(a < b, a, b); }
SIMT_INLINE uint32_t simt_maxu(uint32_t a, uint32_t b) { return simt_select(a > b, a, b); }
