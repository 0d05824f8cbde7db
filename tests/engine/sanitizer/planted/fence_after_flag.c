// What a warp completes after it has set a flag is not handed over.
#include "planted.h"

KERNEL {
  clear_flags();
  if (warp == 0) {
    tile[lane] = t + 1;  // <- race
    if (!BUG) simt_fence();
    flags[0] = 1;
    simt_fence();
  } else if (warp == 1) {
    dawdle(200);
    while (flags[0] != 1) dawdle(2);
    out[t] = tile[lane];  // <- race
  }
}
