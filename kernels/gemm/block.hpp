// What the three styles that compute on the cores have in common. A cluster makes one 128 x 64 tile of C at a
// time, in steps of 128 values of k. The host stores each step's tiles of A and of B in one piece.
#pragma once
#include <simt.h>

namespace block {

constexpr unsigned M = 128, N = 64, K = 128;
constexpr unsigned LANES = 8, THREADS = CORES_PER_CLUSTER * NUM_WARPS * LANES;
constexpr unsigned STEPS = SIZE / K, TILES_ACROSS = SIZE / N, TILES = SIZE / M * TILES_ACROSS;

SIMT_INLINE const uint16_t *global_a(unsigned tile, unsigned step) {
  return (const uint16_t *)A_ADDRESS + (tile / TILES_ACROSS * STEPS + step) * M * K;
}
SIMT_INLINE const uint16_t *global_b(unsigned tile, unsigned step) {
  return (const uint16_t *)B_ADDRESS + (tile % TILES_ACROSS * STEPS + step) * K * N;
}
SIMT_INLINE float *global_c(unsigned tile) {
  return (float *)C_ADDRESS + tile / TILES_ACROSS * M * SIZE + tile % TILES_ACROSS * N;
}

// The two buffers, in sixteenths of shared memory. One bank cannot feed all the tensor cores, so the tiles
// lie across the banks' boundaries.
constexpr unsigned REGION = SMEM_SIZE / 16;
SIMT_INLINE unsigned first_a_region(unsigned buffer) { return 2 + 4 * buffer; }
SIMT_INLINE unsigned last_b_region(unsigned buffer) { return 12 + 2 * buffer; }

SIMT_INLINE uint16_t *shared_a(unsigned buffer) {
  return (uint16_t *)(SMEM_BASE + first_a_region(buffer) * REGION);
}
SIMT_INLINE uint16_t *shared_b(unsigned buffer) {
  return (uint16_t *)(SMEM_BASE + (last_b_region(buffer) + 1) * REGION) - K * N;
}

// Unlike simt_barrier, this does not wait for C's stores to drain.
SIMT_INLINE void meet() { vx_barrier(0, NUM_WARPS); }

}  // namespace block
