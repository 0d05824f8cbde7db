// Runs on virgo-flash. Only the driver knows that the DMA has ended, until it passes a barrier.
#include "tiles.h"

int main(void) {
  const int drives = is_driver();
  if (drives) load(0);  // <- race
  if (BUG) simt_barrier(0, 1);
  if (drives) wait();
  if (!BUG) simt_barrier(0, 1);
  dawdle(2000);
  out[vx_core_id()] = tile[5];  // <- race
  return 0;
}
