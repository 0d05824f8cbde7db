// A local array is larger than a thread's stack.
#include "planted.h"

KERNEL {
  volatile int local[BUG ? 2100 : 2000];
  local[simt_opaque(0)] = t;  // <- stack-overflow
}
