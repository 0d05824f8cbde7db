// The first warp reads results before the warps that it spawned have ended.
#include "planted.h"

SIMT_EXTERN void vx_wspawn_wait(void);

static void work(void) {
  const int me = vx_warp_id();
  scratch[me] = scratch[0] + me;  // <- race
}

int main(void) {
  if (vx_core_id() != 0) return 0;
  scratch[0] = 7;
  vx_wspawn(4, work);
  if (!BUG) vx_wspawn_wait();
  out[0] = scratch[3];  // <- race
  return 0;
}
