// The next step overwrites a tile that others are still reading.
#include "planted.h"

KERNEL {
  int sum = 0;
#pragma nounroll
  for (int step = 0; step < 3; step++) {
    tile[t] = t * step + step;  // <- race
    sync();
    sum += tile[(t + LANES) % THREADS];  // <- race
    if (!BUG) sync();
  }
  out[t] = sum;
}
