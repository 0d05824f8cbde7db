// Each call takes a kilobyte of stack. Built with --reconverge manual, which saves registers above the array.
#include "planted.h"

static __attribute__((noinline)) int descend(int depth) {
  volatile int local[250];
  local[simt_opaque(0)] = depth;  // <- stack-overflow
  if (depth > 0) descend(depth - 1);
  return local[0];  // <- stack-overflow
}

int main(void) {
  out[vx_core_id()] = descend(simt_opaque(BUG ? 8 : 6));
  return 0;
}
