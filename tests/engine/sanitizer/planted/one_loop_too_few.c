// Runs on virgo-flash. Waiting until one loop is left says nothing of that loop.
#include "tiles.h"

int main(void) {
  if (!is_driver()) return 0;
  load(0);
  load(2);  // <- race
  dawdle(3000);
  simt_gemmini_wait_loops(0, 1);
  out[0] = tile[BUG ? 2048 : 0];  // <- race
  wait();
  return 0;
}
