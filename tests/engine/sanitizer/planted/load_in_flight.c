// A load is complete at a barrier with no fence only if its value has been used.
#include "planted.h"

KERNEL {
  tile[t] = t + 1;
  sync();
  int value = tile[(t + LANES) % THREADS];  // <- race
  if (!BUG) out[t] = value;
  bare_barrier();
  tile[t] = 0;  // <- race
  out[t] = value;
}
