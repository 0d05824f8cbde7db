// The last steps of a reduction still span warps.
#include "planted.h"

KERNEL {
  tile[t] = t + 1;
  sync();
#pragma nounroll
  for (int half = THREADS / 2; half >= LANES; half /= 2) {
    if (t < half) tile[t] += tile[t + half];  // <- race
    if (!BUG || half == THREADS / 2) sync();
  }
}
