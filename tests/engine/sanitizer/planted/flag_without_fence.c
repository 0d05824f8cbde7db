// The flag can land before the data.
#include "planted.h"

KERNEL {
  clear_flags();
  if (warp == 0) {
    tile[lane] = t + 1;  // <- race
    if (!BUG) simt_fence();
    flags[0] = 1;
  } else {
    dawdle(40 * (warp - 1));  // the later warps never have to wait
    while (!flags[0]) {
    }
    out[t] = tile[lane];  // <- race
  }
}
