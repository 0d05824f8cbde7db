// A local array is larger than a thread's stack. Built with --reconverge manual.
#include "planted.h"

// The build refuses such a frame; a prebuilt binary can still have one.
#pragma clang diagnostic ignored "-Wframe-larger-than"
KERNEL {
  volatile int local[BUG ? 2100 : 2000];
  local[simt_opaque(0)] = t;  // <- stack-overflow
}
