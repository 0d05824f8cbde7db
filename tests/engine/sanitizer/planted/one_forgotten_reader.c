// The writer waits for all the readers but the earliest.
#include "planted.h"

KERNEL {
  if (warp == 0) tile[lane] = 1;
  clear_flags();
  if (warp == 0) {
#pragma nounroll
    for (int other = BUG ? 2 : 1; other < WARPS; other++)
      while (!flags[other]) {
      }
    tile[lane] = 2;  // <- race
    simt_fence();
  } else {
    dawdle(20 * warp);
    out[t] = tile[lane];  // <- race
    simt_fence();
    flags[warp] = 1;
  }
}
