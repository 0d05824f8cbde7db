// Two warps of one core need a barrier, but no fence: their LSU keeps order.
#include "planted.h"

KERNEL {
  tile[t] = t + 1;  // <- race
  if (!BUG) bare_barrier();
  out[t] = tile[t ^ CORES * LANES];  // <- race
}
