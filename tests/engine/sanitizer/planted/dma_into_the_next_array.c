// Runs on virgo-flash. The result has half the rows that are stored.
#include "tiles.h"

float result[ELEMENTS / (1 + BUG)] = {1}, after[ELEMENTS] = {2};

int main(void) {
  if (!is_driver()) return 0;
  out[0] = after[ELEMENTS - 1];
  load(0);
  wait();
  product(0, 0);
  wait();
  store(result);  // <- out-of-bounds
  return 0;
}
