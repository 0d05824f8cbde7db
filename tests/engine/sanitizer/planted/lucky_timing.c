// The reader is always late enough, but nothing makes it so.
#include "planted.h"

KERNEL {
  tile[t] = t + 1;  // <- race
  simt_fence();
  dawdle(300);
  if (!BUG) sync();
  out[t] = tile[(t + LANES) % THREADS];  // <- race
}
