// Each kernel here has a bug if BUG is 1, and is its repaired twin if BUG is 0. A comment "<- KIND" marks
// each line that the findings must name. Warp w of the cluster runs on core w % 4.
#include <simt.h>

enum { LANES = 8, WARPS = 8, THREADS = LANES * WARPS, CORES = 4 };

#define tile ((volatile int *)SMEM_BASE)
#define flags ((volatile int *)(SMEM_BASE + 0x8000))
#define scratch ((volatile int *)0xb0000000)
#define out ((volatile int *)0xc0000000)

#define sync() simt_barrier(0, WARPS / CORES)
#define bare_barrier() vx_barrier(0, WARPS / CORES)
#define multiply(operand) __asm__ volatile(".insn r 0x7b, 0, 0, x0, %0, %0" ::"r"(operand) : "memory")
#define wait_for_products() __asm__ volatile(".insn r 0x7b, 1, 0, x0, x0, x0" ::: "memory")

SIMT_INLINE void clear_flags(void) {
  flags[vx_thread_id()] = 0;
  sync();
}

SIMT_INLINE void dawdle(int steps) {
  for (int i = 0; i < steps; i++) __asm__ volatile("nop");
}

#define KERNEL                                        \
  static void kernel(int t, void *arg);               \
  int main(void) {                                    \
    vx_spawn_tasks_cluster(THREADS, kernel, 0);       \
    return 0;                                         \
  }                                                   \
  static void kernel(int t, void *arg)
#define warp (t / LANES)
#define lane (t % LANES)
