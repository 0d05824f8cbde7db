// Runs on virgo-flash. A loop does not wait for the loop before it to load its operands.
#include "tiles.h"

int main(void) {
  if (!is_driver()) return 0;
  for (int i = 0; i < 2048; i++) tile[i] = 0;
  simt_fence();
  load(0);  // <- race
  if (!BUG) wait();
  product(0, 0);  // <- race
  wait();
  return 0;
}
