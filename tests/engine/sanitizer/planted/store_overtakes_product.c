// Runs on virgo-flash. A store loop does not wait for the product in the accumulator.
#include "tiles.h"

int main(void) {
  if (!is_driver()) return 0;
  load(0);
  wait();
  product(0, 0);  // <- race
  if (!BUG) wait();
  store(out);  // <- race
  wait();
  return 0;
}
