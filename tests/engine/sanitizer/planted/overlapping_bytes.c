// Warps may share a word if each keeps to its own bytes.
#include "planted.h"

KERNEL {
  volatile char *bytes = (volatile char *)&tile[lane + warp / 4 * LANES];
  bytes[warp % (BUG ? 3 : 4)] = warp + 1;  // <- race
  sync();
  out[t] = bytes[2];
}
