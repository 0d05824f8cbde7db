// The Virgo style: one thread of each cluster drives Gemmini, and the cores do nothing else. The DMA fills
// one buffer while the array multiplies the other. A, B and C are plain row-major fp16.
#pragma once
#include <simt.h>
#include <simt/gemmini.h>

namespace virgo {

constexpr unsigned M = SIMT_GEMMINI_TILE_M, N = SIMT_GEMMINI_TILE_N, K = SIMT_GEMMINI_TILE_K;
constexpr unsigned UNIT = 0, REGION = SMEM_SIZE / 16;
static_assert(SIZE % M == 0 && SIZE % N == 0 && SIZE % K == 0, "n must be a multiple of gemmini.tile_*");
static_assert(2 * M * K <= SMEM_SIZE / 4 && 2 * K * N <= SMEM_SIZE / 4,
              "a tile must fit in a quarter of smem");

// Each buffer's A and B are in quarters of their own, so that the array reads both at once.
SIMT_INLINE unsigned first_a_region(unsigned buffer) { return 4 * buffer; }
SIMT_INLINE unsigned last_b_region(unsigned buffer) { return 11 + 4 * buffer; }

#if SIMT_GEMMINI_CISC == 3
SIMT_INLINE void load(const uint16_t *a, const uint16_t *b, unsigned n, unsigned buffer) {
  simt_gemmini_tile_load(UNIT, a, n, first_a_region(buffer), b, n, last_b_region(buffer));
}
SIMT_INLINE void multiply(unsigned buffer, bool accumulate) {
  simt_gemmini_tile_matmul(UNIT, first_a_region(buffer), last_b_region(buffer), accumulate);
}
SIMT_INLINE void store(uint16_t *c, unsigned n) { simt_gemmini_tile_store(UNIT, c, n); }
#else
SIMT_INLINE void *shared_a(unsigned buffer) { return (void *)(SMEM_BASE + first_a_region(buffer) * REGION); }
SIMT_INLINE void *shared_b(unsigned buffer) {
  return (uint16_t *)(SMEM_BASE + (last_b_region(buffer) + 1) * REGION) - K * N;
}
SIMT_INLINE void load(const uint16_t *a, const uint16_t *b, unsigned n, unsigned buffer) {
  simt_gemmini_load(UNIT, a, n, shared_a(buffer), b, n, shared_b(buffer), M, N, K);
}
SIMT_INLINE void multiply(unsigned buffer, bool accumulate) {
  const unsigned options = accumulate ? SIMT_GEMMINI_ACCUMULATE : 0;
  simt_gemmini_matmul(UNIT, shared_a(buffer), shared_b(buffer), nullptr, M, N, K, options);
}
SIMT_INLINE void store(uint16_t *c, unsigned n) { simt_gemmini_store(UNIT, c, n, M, N); }
#endif

// The markers are where the paper has them: the last tile's store is sent, but not done, at the second.
SIMT_INLINE void gemm(unsigned n, const uint16_t *a, const uint16_t *b, uint16_t *c) {
  const unsigned core = vx_core_id();
  if (core % CORES_PER_CLUSTER != 0) return;
  simt_gemmini_config_execute(UNIT, 0);
  simt_mark_begin();
  simt_gemmini_config_load(UNIT, 0, n * sizeof *a);
  simt_gemmini_config_load(UNIT, 1, n * sizeof *b);
  simt_gemmini_config_store(UNIT, n * sizeof *c);
  for (unsigned y = core / CORES_PER_CLUSTER * M; y < n; y += NUM_CLUSTERS * M) {
    for (unsigned x = 0; x < n; x += N) {
      for (unsigned k = 0; k < n; k += K) {
        load(a + y * n + k, b + k * n + x, n, k / K % 2);
        simt_gemmini_wait(UNIT);
        multiply(k / K % 2, k > 0);
      }
      simt_gemmini_wait(UNIT);
      store(c + y * n + x, n);
    }
  }
  simt_mark_end();
}

}  // namespace virgo
