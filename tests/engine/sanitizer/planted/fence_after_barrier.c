// The fence must come before a barrier. One warp's serves its whole core.
#include "planted.h"

KERNEL {
  tile[t] = t + 1;  // <- race
  bare_barrier();
  if (warp < CORES) simt_fence();
  if (!BUG) bare_barrier();
  out[t] = tile[(t + LANES) % THREADS];  // <- race
}
