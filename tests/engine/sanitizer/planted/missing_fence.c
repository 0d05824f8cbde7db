// A barrier alone does not wait for a store that another core will read.
#include "planted.h"

KERNEL {
  tile[t] = t + 1;  // <- race
  if (!BUG) simt_fence();
  bare_barrier();
  out[t] = tile[(t + LANES) % THREADS];  // <- race
}
