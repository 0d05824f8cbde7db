// Volta style: the cores copy each step's tiles to one buffer, then multiply them with HMMA.
#pragma once
#include "hmma.hpp"

namespace volta {
using namespace block;

// A warp's share of a tile, as words: a run of its own, which needs only one address.
template <typename Word, unsigned ELEMENTS>
struct Share {
  typedef Word __attribute__((may_alias)) Bits;
  static constexpr unsigned WORDS = ELEMENTS / 2 / THREADS;
  Word words[WORDS];

  static unsigned first(unsigned thread) { return thread / LANES * LANES * WORDS + thread % LANES; }

  __attribute__((always_inline)) Share(const uint16_t *tile, unsigned thread) {
#pragma unroll
    for (unsigned i = 0; i < WORDS; i++) words[i] = ((const Bits *)tile + first(thread))[i * LANES];
  }

  __attribute__((always_inline)) void put(uint16_t *tile, unsigned thread) {
#pragma unroll
    for (unsigned i = 0; i < WORDS; i++) {
      // Keeps each word in its kind of register: neither kind has room for both tiles.
      if constexpr (simt::IS_FP32<Word>) asm volatile("" : "+f"(words[i]));
      ((Bits *)tile + first(thread))[i * LANES] = words[i];
    }
  }
};

// The marked region runs from the first step to the last, so it leaves out start-up and the last stores.
inline void gemm(int task, void *) {
  const unsigned thread = task % THREADS;
  hmma::Piece piece(thread);
  simt_barrier(0, NUM_WARPS);
  simt_mark_begin();
  for (unsigned tile = NUM_CLUSTERS > 1 ? task / THREADS : 0; tile < TILES; tile += NUM_CLUSTERS) {
    piece.clear();
#pragma nounroll
    for (unsigned step = 0; step < STEPS; step++) {
      SIMT_STAGE_START(copy);
      Share<float, M * K> a(global_a(tile, step), thread);
      Share<uint32_t, K * N> b(global_b(tile, step), thread);
      meet();  // every warp has finished reading the buffer
      a.put(shared_a(0), thread);
      b.put(shared_b(0), thread);
      simt_barrier(0, NUM_WARPS);
      SIMT_STAGE_END(copy);
      piece.multiply(0);
    }
    simt_mark_end();
    piece.store(tile);
  }
  simt_end_warp();
}

}  // namespace volta
