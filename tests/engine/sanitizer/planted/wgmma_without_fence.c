// Runs on virgo-hopper. The product does not go through the LSU, so it can pass the warp's stores.
#include "planted.h"

int main(void) {
  if (vx_core_id() != 0) return 0;
  for (int i = 0; i < 256; i++) tile[i] = i;  // <- race
  if (!BUG) simt_fence();
  multiply(tile);  // <- race
  wait_for_products();
  return 0;
}
