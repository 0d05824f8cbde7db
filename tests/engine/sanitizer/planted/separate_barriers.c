// A barrier orders only the warps that meet at it.
#include "planted.h"

KERNEL {
  tile[t] = t + 1;  // <- race
  simt_barrier(1 + warp / CORES, 1);
  out[t] = tile[t ^ (BUG ? CORES : 1) * LANES];  // <- race
}
