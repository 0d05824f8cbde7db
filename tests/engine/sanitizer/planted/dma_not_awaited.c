// Runs on virgo-flash. A core reads a tile that the DMA may still be loading.
#include "tiles.h"

int main(void) {
  if (!is_driver()) return 0;
  load(0);  // <- race
  dawdle(2000);
  if (!BUG) wait();
  out[0] = tile[5];  // <- race
  return 0;
}
