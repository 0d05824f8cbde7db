// Static constructors: core 0 runs them, and the other cores wait until it has.
#include <simt/control.h>

typedef void (*Constructor)(void);
extern char __simt_barrier_cores[];

enum { LINE_WORDS = 16, CONFLICT_WORDS = 1024, CONFLICTS = 8 };
static volatile unsigned constructed[LINE_WORDS] __attribute__((aligned(4 * LINE_WORDS)));

// Data caches are not coherent: a stale copy of the flag goes only when lines of the same set push it out.
// These lie far above any program, so no variable is cached before its constructor has run.
static void evict_flag(void) {
  const volatile unsigned *line = (const volatile unsigned *)(0x9ff00000 | ((unsigned)constructed & 0xffff));
  for (int i = 0; i < CONFLICTS; i++) (void)line[i * CONFLICT_WORDS];
}

void __simt_construct(const Constructor *first, const Constructor *end) {
  if (vx_core_id() == 0) {
    while (first != end) (*first++)();
    simt_fence();
    constructed[0] = 1;
  }
  if ((unsigned)vx_num_cores() == (unsigned)__simt_barrier_cores) {
    simt_barrier(0, 1);
  } else {
    while (!constructed[0]) evict_flag();
  }
}
