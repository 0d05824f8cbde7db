// Static constructors: the machine's first core runs them, and the other cores wait until it has.
#include <vx_intrinsics.h>

typedef void (*Constructor)(void);
static volatile unsigned constructed[16];  // a line of its own

void __simt_construct(const Constructor *first, const Constructor *end) {
  if (vx_hart_id() == 0) {
    while (first != end) (*first++)();
    mu_fence();
    constructed[0] = 1;
    mu_fence();
  } else {
    while (!constructed[0]) mu_fence();
    mu_fence();
  }
}
