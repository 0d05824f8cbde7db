// Gemmini as a copy engine, which fills one buffer while the cores read the other.
#pragma once
#include <simt/gemmini.h>

#include "block.hpp"

namespace dma {
using namespace block;

// Runs `send` in the block's first thread. The other warps pass by without a split.
template <typename Send>
SIMT_INLINE void in_leader(unsigned thread, Send send) {
  if (thread / LANES == 0) {
    SIMT_IF(thread == 0)
      send();
    SIMT_ENDIF
  }
}

// A cluster's copies in order, which run on from one tile of C to its next.
struct Copy {
  unsigned first_tile, number;
  const uint16_t *a, *b;

  explicit Copy(unsigned first_tile) : first_tile(first_tile), number(-1) { advance(); }

  unsigned tile() const { return first_tile + number / STEPS * NUM_CLUSTERS; }

  // The addresses are made here and now, not later in the leader, for which the whole block waits.
  __attribute__((always_inline)) void advance() {
    number++;
    a = global_a(tile(), number % STEPS);
    b = global_b(tile(), number % STEPS);
    asm volatile("" : "+r"(a), "+r"(b));
  }

  __attribute__((always_inline)) void start() const {
    if (tile() >= TILES) return;
    const unsigned buffer = number % 2;
#if SIMT_GEMMINI_CISC == 3 && SIMT_GEMMINI_TILE_M == 128 && SIMT_GEMMINI_TILE_N == 64 && \
    SIMT_GEMMINI_TILE_K == 128
    simt_gemmini_tile_load(0, a, K, first_a_region(buffer), b, N, last_b_region(buffer));
#else
    simt_gemmini_load(0, a, K, shared_a(buffer), b, N, shared_b(buffer), M, N, K);
#endif
  }
};

SIMT_INLINE void configure() {
  simt_gemmini_config_load(0, 0, K * sizeof(uint16_t));
  simt_gemmini_config_load(0, 1, N * sizeof(uint16_t));
}

}  // namespace dma
