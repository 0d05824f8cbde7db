// Runs on virgo-flash. The DMA's store does not reach a line that the core has read.
#include "tiles.h"

int main(void) {
  if (!is_driver()) return 0;
  if (BUG) out[0] = scratch[0];  // <- stale
  load(0);
  wait();
  product(0, 0);
  wait();
  store(scratch);  // <- stale
  wait();
  out[1] = scratch[1];  // <- stale
  return 0;
}
