// Static constructors: core 0 runs them, and the other cores wait until it has.
#include <simt/control.h>

typedef void (*Constructor)(void);
extern char __simt_barrier_cores[];

enum { LINE_WORDS = 16, CONFLICT_WORDS = 1024, CONFLICTS = 8, SHORT_LINE_WORDS = 8, MOST_BANKS = 32 };
static volatile unsigned constructed[LINE_WORDS] __attribute__((aligned(4 * LINE_WORDS)));

// Waits for the loads. Their sum is used, since the hardware takes a load to x0 for a store.
static void read_words(unsigned address, int count, int stride) {
  unsigned sum = 0;
  for (int i = 0; i < count; i++) sum += ((const volatile unsigned *)address)[i * stride];
  __asm__ volatile("mv %0, %0" : "+r"(sum)::"memory");
}

// Data caches are not coherent: a stale copy of the flag goes only when lines of the same set push it out.
// These lie far above any program, so no variable is cached before its constructor has run.
static void evict_flag(void) {
  read_words(0x9ff00000 | ((unsigned)constructed & 0xffff), CONFLICTS, CONFLICT_WORDS);
}

// As simt_publish does, but only once, and not knowing the L1: nothing else reads these lines, so each is a miss.
static void publish(void) {
  simt_fence();
  read_words(0x9ff20000, MOST_BANKS * LINE_WORDS / SHORT_LINE_WORDS, SHORT_LINE_WORDS);
}

void __simt_construct(const Constructor *first, const Constructor *end) {
  if (vx_core_id() == 0) {
    while (first != end) (*first++)();
    publish();
    constructed[0] = 1;
  }
  if ((unsigned)vx_num_cores() == (unsigned)__simt_barrier_cores) {
    simt_barrier(0, 1);
  } else {
    while (!constructed[0]) evict_flag();
  }
}
