// Runs on virgo-flash. Two cores send commands through one pair of registers.
#include "tiles.h"

int main(void) {
  if (vx_core_id() == 0) simt_gemmini_config_load(0, 0, 32);  // <- race
  if (!BUG) vx_barrier(0, 1);
  if (vx_core_id() == 1) {
    dawdle(500);
    simt_gemmini_config_store(0, 64);  // <- race
  }
  return 0;
}
