// Runs on virgo-flash. The array may read an operand before a core's store has landed.
#include "tiles.h"

int main(void) {
  if (!is_driver()) return 0;
  load(0);
  wait();
  tile[3] = 1;  // <- race
  if (!BUG) simt_fence();
  product(0, 0);  // <- race
  simt_fence();
  wait();
  return 0;
}
