// A spawn waits only for its own core's warps.
#include "planted.h"

static void fill(int t, void *arg) {
  tile[t] = t + 1;  // <- race
}

int main(void) {
  vx_spawn_tasks_cluster(THREADS, fill, 0);
  if (!BUG) simt_barrier(1, 1);
  dawdle(500);
  if (vx_core_id() == 0) out[0] = tile[THREADS - 1];  // <- race
  return 0;
}
