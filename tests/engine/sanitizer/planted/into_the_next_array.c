// A whole warp lands in the neighbouring variable.
#include "planted.h"

int first[THREADS - LANES] = {1}, second[THREADS] = {2};

KERNEL {
  if (BUG || t < THREADS - LANES) first[t] = t;  // <- out-of-bounds
  sync();
  second[t] = t;
}
