// Each thread reads what another warp wrote.
#include "planted.h"

KERNEL {
  tile[t] = t + 1;  // <- race
  if (!BUG) sync();
  out[t] = tile[THREADS - 1 - t];  // <- race
}
