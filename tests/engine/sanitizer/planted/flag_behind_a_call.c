// A poll may read its flag through a function, but still needs the writer's fence.
#include "planted.h"

__attribute__((noinline)) int peek(volatile int *flag) { return *flag; }

KERNEL {
  clear_flags();
  if (warp == 0) {
    tile[lane] = t + 1;  // <- race
    if (!BUG) simt_fence();
    flags[0] = 1;
  } else {
    dawdle(40 * (warp - 1));
    while (!peek(flags)) {
    }
    out[t] = tile[lane];  // <- race
  }
}
