// Ampere style: HMMA multiplies one buffer while the DMA fills the other.
#pragma once
#include "dma.hpp"
#include "hmma.hpp"

namespace ampere {
using namespace block;

// The marked region leaves out the first step's copy and the last tile's stores.
inline void gemm(int task, void *) {
  const unsigned thread = task % THREADS, warp = thread / LANES;
  unsigned tile = NUM_CLUSTERS > 1 ? task / THREADS : 0, buffer = 0;
  if (tile >= TILES) simt_end_warp();
  hmma::Piece piece(thread);
  dma::Copy copy(tile);
  dma::in_leader(thread, [=] {
    dma::configure();
    copy.start();
    simt_gemmini_wait(0);
  });
  simt_barrier(0, NUM_WARPS);
  simt_mark_begin();
  for (; tile < TILES; tile += NUM_CLUSTERS) {
    piece.clear();
#pragma nounroll
    for (unsigned step = 0; step < STEPS; step++, buffer ^= 1) {
      copy.advance();
      dma::in_leader(thread, [=] { copy.start(); });
      piece.multiply(buffer);
      if (warp == 0) simt_gemmini_wait(0);
      meet();  // the next buffer is full, and this one is free
    }
    simt_mark_end();
    piece.store(tile);
  }
  simt_end_warp();
}

}  // namespace ampere
