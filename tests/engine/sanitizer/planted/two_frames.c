// Each function's local array fits in a thread's stack, but the two together do not.
#include "planted.h"

static __attribute__((noinline)) void inner(int t) {
  volatile int local[BUG ? 1100 : 1000];
  local[simt_opaque(0)] = t;  // <- stack-overflow
}

KERNEL {
  volatile int local[1000];
  inner(t);
  local[simt_opaque(999)] = t;
}
