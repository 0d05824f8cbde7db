// Runs on virgo-hopper. An operand is overwritten before the product's wait.
#include "planted.h"

int main(void) {
  if (vx_core_id() != 0) return 0;
  for (int i = 0; i < 256; i++) tile[i] = i;
  simt_fence();
  multiply(tile);  // <- race
  if (!BUG) wait_for_products();
  tile[255] = 0;  // <- race
  return 0;
}
