// Handing global data to another core or to the DMA. A fence ends while stores are still queued in the L1.
#pragma once
#include <simt/control.h>

// A bank's queue is in order, so its stores are in the L2 once a later miss has been answered. Each warp
// misses on rows of its own, in turn. They all fall in the same sets, and so push each other out.
// `turn` counts the warp's earlier calls.
SIMT_INLINE void simt_publish_in_turn_(unsigned turn) {
  enum {
    ROW_BYTES = SIMT_L1_BANKS * SIMT_L1_LINE_BYTES,
    TURN_BYTES = (NUM_WARPS * ROW_BYTES + SIMT_L1_WAY_BYTES - 1) / SIMT_L1_WAY_BYTES * SIMT_L1_WAY_BYTES,
    TURNS = 64,
  };
  static volatile char rows[TURNS][TURN_BYTES] __attribute__((aligned(ROW_BYTES)));
  vx_fence();
  const volatile char *row = &rows[turn % TURNS][vx_warp_id() * ROW_BYTES];  // the CSR read waits for it
  unsigned sum = 0;
#pragma unroll
  for (unsigned bank = 0; bank < SIMT_L1_BANKS; bank++) sum += row[bank * SIMT_L1_LINE_BYTES];
  __asm__ volatile("mv %0, %0" : "+r"(sum)::"memory");  // waits for every one
}

// Holds the warp until its earlier stores are in the L2. Any of its lanes may be off.
SIMT_INLINE void simt_publish(void) {
  static struct __attribute__((aligned(SIMT_L1_LINE_BYTES))) {
    volatile unsigned calls;
  } warps[NUM_CLUSTERS * CORES_PER_CLUSTER * NUM_WARPS];
  volatile unsigned *calls = &warps[vx_core_id() * NUM_WARPS + vx_warp_id()].calls;
  const unsigned turn = *calls;
  *calls = turn + 1;
  simt_publish_in_turn_(turn);
}

// A barrier after which the warps, and the DMA, see each other's stores to global memory too.
// No L1 is ever invalidated: a core that reads a line must not have read any of it before.
SIMT_INLINE void simt_global_barrier(unsigned id, unsigned warps_per_core) {
  simt_publish();
  vx_barrier(id, warps_per_core);
}
