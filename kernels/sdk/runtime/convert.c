// Conversions between float and the other floating types, which the compiler calls.
#include <simt/half.h>

#include "runtime.h"

#ifndef __SIMT_MUON
// A 16-bit float travels in the low half of a float register, whose high half is all ones.
SIMT_INLINE float box(uint16_t bits) { return simt_bits_float(0xffff0000 | bits); }

REPLACEABLE float __extendhfsf2(float boxed) { return simt_f16_to_float(simt_float_bits(boxed)); }
REPLACEABLE float __truncsfhf2(float value) { return box(simt_float_to_f16(value)); }
REPLACEABLE float __truncsfbf2(float value) { return box(simt_float_to_bf16(value)); }
#endif

// A double travels as a 64-bit integer does. There is no arithmetic on it, but printf takes floats this way.
REPLACEABLE uint64_t __extendsfdf2(float value) {
  const float size = __builtin_fabsf(value);
  const uint32_t subnormal = simt_opaque(size < 0x1p-126f);
  const uint32_t bits = simt_float_bits(simt_selectf(subnormal, size * 0x1p32f, size));
  const uint32_t rebias = vx_cmov(bits >= 0x7f800000, 2047 - 255, 1023 - 127 - (subnormal << 5));
  const uint32_t high =
      vx_cmov(bits, (bits >> 3) + (rebias << 20), 0) | (simt_float_bits(value) & 0x80000000);
  return (uint64_t)high << 32 | bits << 29;
}
