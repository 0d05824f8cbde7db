// Elementary functions without branches, so that lanes may take any mix of arguments.
// They assume the default rounding mode. docs/guides/cpp.md has their errors.
#pragma once
#include <simt/select.h>

#define SIMT_LOG2_E 1.44269504f
#define SIMT_LN2_HIGH 0.693147182f
#define SIMT_LN2_LOW -1.90465430e-9f
// Adding this to a small float rounds it to an integer, which is then in the sum's low bits.
#define SIMT_ROUNDER 0x1.8p23f

SIMT_INLINE float simt_clampf(float x, float low, float high) {
  return __builtin_fminf(__builtin_fmaxf(x, low), high);
}

// `value`, or NaN if x is one.
SIMT_INLINE float simt_keep_nan(float x, float value) {
  return simt_bits_float(simt_float_bits(value) | (simt_opaque(x == x) - 1));
}

// x * 2^n for n from -252 to 254, in two steps so that results may be subnormal or overflow.
SIMT_INLINE float simt_scalef(float x, int32_t n) {
  const int32_t half = n >> 1;
  return x * simt_bits_float((uint32_t)(half + 127) << 23) *
         simt_bits_float((uint32_t)(n - half + 127) << 23);
}

// e^r - 1 for |r| up to ln(2) / 2, by its Taylor series.
SIMT_INLINE float simt_expm1_reduced(float r) {
  const float tail = 1.0f / 24 + r * (1.0f / 120 + r * (1.0f / 720 + r * (1.0f / 5040)));
  return r + r * r * (0.5f + r * (1.0f / 6 + r * tail));
}

SIMT_INLINE float simt_expf(float x) {
  const float clamped = simt_clampf(x, -105.0f, 89.0f);
  const float rounded = __builtin_fmaf(clamped, SIMT_LOG2_E, SIMT_ROUNDER), n = rounded - SIMT_ROUNDER;
  const float r = __builtin_fmaf(n, -SIMT_LN2_LOW, __builtin_fmaf(n, -SIMT_LN2_HIGH, clamped));
  const int32_t exponent = simt_float_bits(rounded) - simt_float_bits(SIMT_ROUNDER);
  return simt_keep_nan(x, simt_scalef(1.0f + simt_expm1_reduced(r), exponent));
}

// 2^r for |r| up to 1/2: the polynomial of degree 5 with the least relative error.
SIMT_INLINE float simt_exp2_reduced(float r) {
  return 1.0f + r * (0.693146978f +
                     r * (0.240222421f + r * (0.0555073375f + r * (0.00967151286f + r * 0.00132647271f))));
}

SIMT_INLINE float simt_exp2f(float x) {
  const float clamped = simt_clampf(x, -152.0f, 129.0f), rounded = clamped + SIMT_ROUNDER;
  const int32_t exponent = simt_float_bits(rounded) - simt_float_bits(SIMT_ROUNDER);
  return simt_keep_nan(x, simt_scalef(simt_exp2_reduced(clamped - (rounded - SIMT_ROUNDER)), exponent));
}

// 2^x for softmax, in half the instructions: x is at most 127, and below -126.5 or NaN gives 0.
SIMT_INLINE float simt_fast_exp2f(float x) {
  const float clamped = __builtin_fmaxf(x, -127.0f), biased = clamped + (SIMT_ROUNDER + 127);
  const float r = clamped - (biased - (SIMT_ROUNDER + 127));
  return simt_exp2_reduced(r) * simt_bits_float(simt_float_bits(biased) << 23);
}

// Writes a positive x as m * 2^exponent with m between sqrt(1/2) and sqrt(2), and returns ln(m).
SIMT_INLINE float simt_log_reduced(float x, float *exponent) {
  const uint32_t subnormal = simt_opaque(x < 0x1p-126f);
  const uint32_t bits = simt_float_bits(simt_selectf(subnormal, x * 0x1p32f, x));
  const int32_t n = (int32_t)(bits - simt_float_bits(0.70710678f)) >> 23;
  *exponent = (float)(n - (int32_t)(subnormal << 5));
  const float f = simt_bits_float(bits - ((uint32_t)n << 23)) - 1.0f;
  const float s = f / (2.0f + f), z = s * s;  // ln(1 + f) = 2 atanh(s)
  return f - s * (f - z * (2.0f / 3 + z * (2.0f / 5 + z * (2.0f / 7 + z * (2.0f / 9)))));
}

// `value` for a positive finite x, and otherwise what every logarithm of x is.
SIMT_INLINE float simt_log_limits(float x, float value) {
  const float limit = simt_selectf(x == 0.0f, -__builtin_inff(), x * __builtin_inff());
  const float result = simt_selectf(simt_float_bits(x) - 1 < 0x7f7fffff, value, limit);
  return simt_selectf(x < 0.0f, __builtin_nanf(""), result);
}

SIMT_INLINE float simt_logf(float x) {
  float n;
  const float reduced = simt_log_reduced(x, &n);
  return simt_log_limits(x, __builtin_fmaf(n, SIMT_LN2_HIGH, __builtin_fmaf(n, SIMT_LN2_LOW, reduced)));
}

SIMT_INLINE float simt_log2f(float x) {
  float n;
  const float reduced = simt_log_reduced(x, &n);
  return simt_log_limits(x, __builtin_fmaf(reduced, SIMT_LOG2_E, n));
}

SIMT_INLINE float simt_rsqrtf(float x) { return 1.0f / __builtin_sqrtf(x); }

SIMT_INLINE float simt_tanhf(float x) {
  const float twice = 2.0f * __builtin_fminf(__builtin_fabsf(x), 10.0f);
  const float half = simt_expm1_reduced(0.5f * twice);
  const float grown = simt_selectf(twice < 0.69f, half * (half + 2.0f), simt_expf(twice) - 1.0f);
  return simt_keep_nan(x, __builtin_copysignf(grown / (grown + 2.0f), x));
}

// Two fitted polynomials: erf(x) / x - 1 below 1, and the logarithm of 1 - erf(x) from there to 4.
SIMT_INLINE float simt_erff(float x) {
  const float z = x * x, t = __builtin_fminf(__builtin_fabsf(x), 4.0f) - 1.0f;
  const float near_tail = -0.0268543288f + z * (0.00518931194f + z * (-0.000801885499f + z * 7.88249711e-5f));
  const float near = x + x * (0.128379166f + z * (-0.376126269f + z * (0.112835975f + z * near_tail)));
  const float far_tail = -0.0414192244f + t * (0.0097411331f + t * (-0.00170857261f + t * 0.000153278281f));
  const float far = 1.0f - simt_expf(-1.84960553f + t * (-2.63896543f + t * (-0.84313674f + t * far_tail)));
  return simt_keep_nan(x, simt_selectf(z < 1.0f, near, __builtin_copysignf(far, x)));
}

#ifdef __SIMT_MUON
// What is left of a large x after the nearest number of quarter turns, whose low bits go to `turns`.
// Only 96 bits of 2 / pi matter: those above give whole turns, and those below too little.
SIMT_INLINE float simt_reduce_large_angle(float x, uint32_t *turns) {
  static const uint32_t two_over_pi[] = {0,          0xa2f9836e, 0x4e441529, 0xfc2757d1,
                                         0xf534ddc0, 0xdb629599, 0x3c439041, 0xfe5163ab};
  const uint32_t bits = simt_float_bits(x), significand = (bits & 0x7fffff) | 0x800000;
  const uint32_t first_bit = (bits >> 23 & 0xff) - 120, shift = first_bit % 32;
  uint64_t parts[3];
  for (int i = 0; i < 3; i++) {
    const uint32_t *words = two_over_pi + first_bit / 32 + i;
    parts[i] = (uint64_t)significand * (words[0] << shift | words[1] >> 1 >> (31 - shift));
  }
  const uint64_t size = (parts[0] << 32) + parts[1] + (parts[2] >> 32);  // with 62 binary places
  const uint64_t quarters = x < 0 ? -size : size;
  *turns = (quarters + (1ull << 61)) >> 62;
  const float rest = (float)(int32_t)(quarters >> 30) + (float)(uint32_t)(quarters << 2) * 0x1p-32f;
  return rest * 0x1.921fb6p-32f;
}
#endif

// sin(x + quarter_turns * pi / 2). |x| is at most 10^5, except on Muon where simt reconverges the lanes.
SIMT_INLINE float simt_sine(float x, uint32_t quarter_turns) {
  const float rounded = __builtin_fmaf(x, 0.636619772f, SIMT_ROUNDER), n = rounded - SIMT_ROUNDER;
  float r = __builtin_fmaf(n, -0x1.921fb6p0f, x);
  r = __builtin_fmaf(n, 0x1.ee59dap-50f, __builtin_fmaf(n, 0x1.777a5cp-25f, r));
#if defined(__SIMT_MUON) && defined(__SIMT_RECONVERGE)
  if (__builtin_fabsf(x) > 1e5f && __builtin_fabsf(x) < __builtin_inff()) {
    uint32_t turns;
    r = simt_reduce_large_angle(x, &turns);
    quarter_turns += turns - simt_float_bits(rounded);
  }
#endif
  const float z = r * r;
  const float sine = r + r * z * (-1.0f / 6 + z * (1.0f / 120 + z * (-1.0f / 5040 + z * (1.0f / 362880))));
  const float tail = -1.0f / 720 + z * (1.0f / 40320 - z * (1.0f / 3628800));
  const float cosine = 1.0f + z * (-0.5f + z * (1.0f / 24 + z * tail));
  const uint32_t quadrant = simt_float_bits(rounded) + quarter_turns;
  return simt_bits_float(simt_float_bits(simt_selectf(quadrant & 1, cosine, sine)) ^ (quadrant & 2) << 30);
}
SIMT_INLINE float simt_sinf(float x) { return simt_sine(x, 0); }
SIMT_INLINE float simt_cosf(float x) { return simt_sine(x, 1); }

// From 2^23 up, every float is an integer already.
#define SIMT_ROUNDING_FUNCTION(name, mode)                                                      \
  SIMT_INLINE float name(float x) {                                                             \
    int32_t whole;                                                                              \
    __asm__("fcvt.w.s %0, %1, " mode : "=r"(whole) : SIMT_FLOAT_REGISTER(x));                   \
    return simt_selectf(__builtin_fabsf(x) < 0x1p23f, __builtin_copysignf((float)whole, x), x); \
  }
SIMT_ROUNDING_FUNCTION(simt_floorf, "rdn")
SIMT_ROUNDING_FUNCTION(simt_ceilf, "rup")
SIMT_ROUNDING_FUNCTION(simt_truncf, "rtz")
SIMT_ROUNDING_FUNCTION(simt_roundf, "rmm")
SIMT_ROUNDING_FUNCTION(simt_rintf, "rne")

// As 2^(y log2 |x|), so the error grows with the size of that product.
SIMT_INLINE float simt_powf(float x, float y) {
  const float base = __builtin_fabsf(x);
  const float magnitude = simt_selectf(base == 1.0f, 1.0f, simt_exp2f(y * simt_log2f(base)));
  const uint32_t whole = simt_opaque(simt_truncf(y) == y);
  const uint32_t odd = whole & simt_opaque(simt_truncf(0.5f * y) != 0.5f * y);
  const float result = simt_bits_float(simt_float_bits(magnitude) | (simt_float_bits(x) & odd << 31));
  const uint32_t negative = simt_opaque(x < 0.0f) & simt_opaque(base < __builtin_inff());
  return simt_selectf(y == 0.0f, 1.0f, simt_selectf(negative & ~whole, __builtin_nanf(""), result));
}

// Exact: a long division of the significands, 8 bits a step, for as many steps as any lane could need.
SIMT_INLINE float simt_fmodf(float x, float y) {
  const uint32_t a = simt_float_bits(x) & 0x7fffffff, b = simt_float_bits(y) & 0x7fffffff;
  const int32_t a_exponent = simt_max(a >> 23, 1), b_exponent = simt_max(b >> 23, 1);
  const uint32_t divisor = simt_opaque(simt_maxu(b - ((b_exponent - 1) << 23), 1));
  uint32_t rest = a - ((a_exponent - 1) << 23);
  int32_t left = simt_max(a_exponent - b_exponent, 0);
  for (int step = 0; step < 32; step++) {
    const int32_t bits = simt_min(left, 8);
    rest = (rest << bits) % divisor;
    left -= bits;
  }
  const float reduced = __builtin_copysignf(simt_scalef((float)rest, b_exponent - 150), x);
  const uint32_t defined = simt_opaque(a < 0x7f800000) & simt_opaque(b - 1 < 0x7f800000);
  return simt_selectf(defined, simt_selectf(a < b, x, reduced), __builtin_nanf(""));
}

// The functions of one argument that have a standard name.
#define SIMT_FOR_EACH_MATH_FUNCTION(X) \
  X(exp) X(exp2) X(log) X(log2) X(rsqrt) X(tanh) X(erf) X(sin) X(cos) X(floor) X(ceil) X(trunc) X(round) X(rint)
