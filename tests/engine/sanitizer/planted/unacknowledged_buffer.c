// The producer refills a buffer before the consumer has said that it is done.
#include "planted.h"

KERNEL {
  clear_flags();
#pragma nounroll
  for (int step = 1; step <= 3; step++) {
    if (warp == 0) {
      dawdle(200);
      while (!BUG && flags[1] < step - 1) {
      }
      tile[lane] = step;  // <- race
      simt_fence();
      flags[0] = step;
    } else if (warp == 1) {
      while (flags[0] < step) {
      }
      out[lane] += tile[lane];  // <- race
      flags[1] = step;
    }
  }
}
