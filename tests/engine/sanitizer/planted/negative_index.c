// The first thread has no left neighbour.
#include "planted.h"

int before[THREADS] = {1}, values[THREADS] = {2};

KERNEL {
  const int left = simt_opaque(BUG ? t - 1 : t);
  out[t] = values[left] + before[t];  // <- out-of-bounds
}
