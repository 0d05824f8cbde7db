// A stencil reads one word past what was filled.
#include "planted.h"

KERNEL {
  tile[t] = t;
  if (!BUG) tile[THREADS] = 0;
  sync();
  out[t] = tile[t + 1] - tile[t];  // <- uninitialized
}
