// For calls that the compiler makes itself, such as of __builtin_expf. <math.h> inlines the same code.
#include <simt/math.h>

#include "runtime.h"

#define DEFINE(name) \
  REPLACEABLE float name##f(float x) { return simt_##name##f(x); }
SIMT_FOR_EACH_MATH_FUNCTION(DEFINE)

REPLACEABLE float powf(float x, float y) { return simt_powf(x, y); }
REPLACEABLE float fmodf(float x, float y) { return simt_fmodf(x, y); }
