// A flag in global memory is polled in the L1 for ever.
#include "planted.h"

KERNEL {
  volatile int *flag = BUG ? scratch : flags;
  clear_flags();
  if (warp == 0) {
    *flag = 1;  // <- stale
  } else if (warp == 1) {
    dawdle(200);
    while (!*flag) continue;  // <- stale
  }
}
