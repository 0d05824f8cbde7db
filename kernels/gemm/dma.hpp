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

SIMT_INLINE void start(unsigned tile, unsigned step, unsigned buffer) {
  const uint16_t *a = global_a(tile, step), *b = global_b(tile, step);
#if SIMT_GEMMINI_CISC == 3 && SIMT_GEMMINI_TILE_M == 128 && SIMT_GEMMINI_TILE_N == 64 && \
    SIMT_GEMMINI_TILE_K == 128
  simt_gemmini_tile_load(0, a, K, first_a_region(buffer), b, N, last_b_region(buffer));
#else
  simt_gemmini_load(0, a, K, shared_a(buffer), b, N, shared_b(buffer), M, N, K);
#endif
}

SIMT_INLINE void start_first(unsigned tile) {
  simt_gemmini_config_load(0, 0, K * sizeof(uint16_t));
  simt_gemmini_config_load(0, 1, N * sizeof(uint16_t));
  start(tile, 0, 0);
}

// Starts the copy for the step after this one, which may be the next tile's first.
SIMT_INLINE void start_next(unsigned tile, unsigned step, unsigned buffer) {
  if (++step == STEPS) step = 0, tile += NUM_CLUSTERS;
  if (tile < TILES) start(tile, step, buffer ^ 1);
}

}  // namespace dma
