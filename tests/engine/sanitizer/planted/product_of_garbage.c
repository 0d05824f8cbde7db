// Runs on virgo-flash. The array multiplies a buffer that was never loaded.
#include "tiles.h"

int main(void) {
  if (!is_driver()) return 0;
  load(0);
  wait();
  product(BUG ? 2 : 0, 0);  // <- uninitialized
  wait();
  return 0;
}
