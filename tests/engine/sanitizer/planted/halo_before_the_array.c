// The first thread has no left neighbour, and what lies before the array has no name.
#include "planted.h"

_Alignas(1024) int values[THREADS] = {2};

KERNEL {
  out[t] = values[t];
  SIMT_IF(BUG || t > 0)
    out[t] = values[t - 1];  // <- out-of-bounds
  SIMT_ENDIF
}
