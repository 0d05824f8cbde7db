// Shared memory does not start as zeros.
#include "planted.h"

KERNEL {
  if (!BUG) tile[t] = 0;
  tile[t] += t;  // <- uninitialized
}
