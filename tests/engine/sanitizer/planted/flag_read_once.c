// A flag that is tested once is not waited for.
#include "planted.h"

KERNEL {
  clear_flags();
  if (warp == 0) {
    flags[0] = 1;  // <- race
  } else if (warp == 1) {
    while (!BUG && !flags[0]) {
    }
    if (flags[0]) out[t] = 1;  // <- race
  }
}
