// The single-precision part of <math.h>, inline and free of branches.
#pragma once
#include <simt/math.h>

#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define HUGE_VALF INFINITY
#define M_E 2.718281828459045
#define M_LOG2E 1.4426950408889634
#define M_LN2 0.6931471805599453
#define M_PI 3.141592653589793
#define M_SQRT2 1.4142135623730951
#define M_SQRT1_2 0.7071067811865476

#define SIMT_DEFINE(name) \
  SIMT_INLINE float name##f(float x) { return simt_##name##f(x); }
SIMT_FOR_EACH_MATH_FUNCTION(SIMT_DEFINE)
#undef SIMT_DEFINE
SIMT_INLINE float powf(float x, float y) { return simt_powf(x, y); }
SIMT_INLINE float fmodf(float x, float y) { return simt_fmodf(x, y); }
SIMT_INLINE float sqrtf(float x) { return __builtin_sqrtf(x); }
SIMT_INLINE float fabsf(float x) { return __builtin_fabsf(x); }
SIMT_INLINE float fminf(float x, float y) { return __builtin_fminf(x, y); }
SIMT_INLINE float fmaxf(float x, float y) { return __builtin_fmaxf(x, y); }
SIMT_INLINE float copysignf(float x, float y) { return __builtin_copysignf(x, y); }
SIMT_INLINE float fmaf(float x, float y, float z) { return __builtin_fmaf(x, y, z); }

SIMT_INLINE int isnan(float x) { return x != x; }
SIMT_INLINE int isinf(float x) { return fabsf(x) == INFINITY; }
SIMT_INLINE int isfinite(float x) { return fabsf(x) < INFINITY; }
SIMT_INLINE int signbit(float x) { return simt_float_bits(x) >> 31; }

// The names without an f take and return floats too: the hardware has no double.
#define SIMT_DEFINE(name) \
  SIMT_INLINE float name(float x) { return name##f(x); }
SIMT_FOR_EACH_MATH_FUNCTION(SIMT_DEFINE)
SIMT_DEFINE(sqrt)
SIMT_DEFINE(fabs)
#undef SIMT_DEFINE
SIMT_INLINE float pow(float x, float y) { return powf(x, y); }
SIMT_INLINE float fmod(float x, float y) { return fmodf(x, y); }
SIMT_INLINE float fmin(float x, float y) { return fminf(x, y); }
SIMT_INLINE float fmax(float x, float y) { return fmaxf(x, y); }
SIMT_INLINE float fma(float x, float y, float z) { return fmaf(x, y, z); }
