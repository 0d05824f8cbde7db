// Hopper style: wgmma reads one buffer straight from shared memory while the DMA fills the other.
//
// Shared tiles are stored as [mn / 16][k / 8][mn % 16][k % 8]. A warp's 16 x 16 piece is computed transposed,
// B as the left operand: each of its stores then touches two rows of C and not four.
#pragma once
#include <simt/wgmma.hpp>

#include "dma.hpp"

namespace hopper {
using namespace block;
using simt::WGMMA_DEPTH, simt::WGMMA_SIZE;

constexpr unsigned PIECES_ACROSS = N / WGMMA_SIZE;

SIMT_INLINE unsigned first_row(unsigned thread) { return thread / LANES / PIECES_ACROSS * WGMMA_SIZE; }
SIMT_INLINE unsigned first_column(unsigned thread) { return thread / LANES % PIECES_ACROSS * WGMMA_SIZE; }

SIMT_INLINE void multiply(simt::WgmmaAccumulator &c, unsigned buffer, unsigned thread) {
  // Opaque, or the compiler keeps parts of all eight addresses for the whole kernel, and spills.
  const auto *a = (const uint16_t *)simt_opaque((uintptr_t)(shared_a(buffer) + first_row(thread) * K));
  const auto *b = (const uint16_t *)simt_opaque((uintptr_t)(shared_b(buffer) + first_column(thread) * K));
  // No instruction issues while the unit computes, so all the addresses are made before it starts.
  const uint16_t *left[K / WGMMA_DEPTH], *right[K / WGMMA_DEPTH];
#pragma unroll
  for (unsigned i = 0; i < K / WGMMA_DEPTH; i++) {
    left[i] = b + simt::wgmma_index(0, i * WGMMA_DEPTH);
    right[i] = a + simt::wgmma_index(0, i * WGMMA_DEPTH);
    asm volatile("" : "+r"(left[i]), "+r"(right[i]));
  }
  meet();  // the next copy has been started, which could not be done later either
  SIMT_STAGE_START(multiply);
#pragma unroll
  for (unsigned i = 0; i < K / WGMMA_DEPTH; i++) simt::wgmma(c, left[i], right[i]);
  simt::wgmma_wait(c);
  SIMT_STAGE_END(multiply);
}

SIMT_INLINE void store(const simt::WgmmaAccumulator &c, unsigned tile, unsigned thread) {
  SIMT_STAGE_START(store_c);
  const auto offset = [](unsigned lane, unsigned j) {
    return simt::wgmma_column(lane, j) * SIZE + simt::wgmma_row(lane, j);
  };
  float *corner = global_c(tile) + first_row(thread) * SIZE + first_column(thread);
  corner += offset(thread % LANES, 0);
#pragma unroll
  for (unsigned j = 0; j < 32; j++) corner[offset(0, j)] = c.reg[j];
  SIMT_STAGE_END(store_c);
}

// The marked region is the whole routine.
inline void gemm(int task, void *) {
  simt_barrier(0, NUM_WARPS);  // start-up is over
  simt_mark_begin();
  const unsigned thread = task % THREADS, warp = thread / LANES;
  unsigned tile = NUM_CLUSTERS > 1 ? task / THREADS : 0, buffer = 0;
  if (tile >= TILES) simt_end_warp();
  dma::Copy copy(tile);
  dma::in_leader(thread, [=] {
    dma::configure();
    copy.start();
  });
  copy.advance();
  for (; tile < TILES; tile += NUM_CLUSTERS) {
    simt::WgmmaAccumulator c = simt::zero_wgmma_accumulator();
#pragma nounroll
    for (unsigned step = 0; step < STEPS; step++, buffer ^= 1) {
      if (warp == 0) simt_gemmini_wait(0);
      meet();  // this buffer is full, and the other is free
      dma::in_leader(thread, [=] { copy.start(); });
      multiply(c, buffer, thread);
      copy.advance();  // before any branch, so that it has been fetched when the wait ends
    }
    store(c, tile, thread);
  }
  simt_mark_end();
  simt_end_warp();
}

}  // namespace hopper
