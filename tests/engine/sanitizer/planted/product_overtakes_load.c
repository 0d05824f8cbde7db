// Runs on virgo-flash. A loop does not wait for the loop before it to load its operands.
#include "tiles.h"

int main(void) {
  if (!is_driver()) return 0;
  load(0);  // <- race
  if (!BUG) wait();
  product(0, 0);  // <- race
  wait();
  return 0;
}
