// Reading one word caches its whole line, perhaps before another core has filled it.
#include "planted.h"

int main(void) {
  const int core = vx_core_id(), apart = BUG ? 1 : 16;
  scratch[core * apart] = core + 1;  // <- stale
  simt_fence();
  dawdle(300);
  out[core] = scratch[core * apart];  // <- stale
  simt_barrier(0, 1);
  out[core] = scratch[(core + 1) % CORES * apart];  // <- stale
  return 0;
}
