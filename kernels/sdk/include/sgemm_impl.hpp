// Tile copies and tile products for a block of threads, under the names that Radiance kernels use.
#pragma once
#include <assert.h>
#include "gemmini_mmio.h"
#include <simt/control.h>

#include <simt/tensor.hpp>

#ifndef BM
#define BM 64
#endif
#ifndef BN
#define BN 64
#endif
#ifndef ELEM_PER_THREAD
#define ELEM_PER_THREAD 16
#endif

using float_type = float;

// Element (mn, k) is at k * leading_dim + mn when MN-major, and at mn * leading_dim + k when K-major.
enum class MemLayout { MN_major, K_major };

namespace simt {
template <MemLayout LAYOUT>
SIMT_INLINE uint32_t tile_offset(uint32_t mn, uint32_t k, uint32_t leading_dim) {
  return LAYOUT == MemLayout::K_major ? mn * leading_dim + k : k * leading_dim + mn;
}

// The fragment that starts at (mn, k) of a dense MN x K tile.
template <MemLayout LAYOUT, uint32_t MN, uint32_t K, typename T>
SIMT_INLINE auto tile_fragment(const T *tile, uint32_t mn, uint32_t k) {
  static_assert(!__is_same(T, HalfPair), "a dense tile holds single values");
  constexpr bool k_major = LAYOUT == MemLayout::K_major;
  return load_fragment<k_major ? 1 : MN>(tile + tile_offset<LAYOUT>(mn, k, k_major ? K : MN));
}
}  // namespace simt

SIMT_INLINE void threadblock_barrier(uint32_t id, uint32_t warps_per_core) {
  simt_barrier(id, warps_per_core);
}

// Zeroes the registers of accumulator set 0 or 1, for code that issues HMMA itself.
// thread_block_gemm_single_tile does not depend on it.
template <int SET>
SIMT_INLINE void initialize_accum_regs() {
  static_assert(SET == 0 || SET == 1, "there are two accumulator sets");
  if constexpr (SET == 0) {
    asm volatile(".irp r, 16, 17, 18, 19, 20, 21, 22, 23\nfmv.w.x f\\r, x0\n.endr" ::
                     : "f16", "f17", "f18", "f19", "f20", "f21", "f22", "f23");
  } else {
    asm volatile(".irp r, 24, 25, 26, 27, 28, 29, 30, 31\nfmv.w.x f\\r, x0\n.endr" ::
                     : "f24", "f25", "f26", "f27", "f28", "f29", "f30", "f31");
  }
}

// The block's THREADS threads copy tile (mn_index, k_index) of a matrix to a dense tile in shared memory.
// Neighbouring lanes write neighbouring elements, which is the fast path into shared memory.
template <typename T, MemLayout GMEM_LAYOUT, MemLayout SMEM_LAYOUT, uint32_t TILE_MN, uint32_t TILE_K,
          uint32_t THREADS>
SIMT_INLINE void load_tile_to_smem(uint32_t leading_dim, uint32_t mn_index, uint32_t k_index, const T *gmem,
                                   volatile T *smem, uint32_t tid) {
  constexpr bool k_major = SMEM_LAYOUT == MemLayout::K_major;
  constexpr uint32_t width = k_major ? TILE_K : TILE_MN, size = TILE_MN * TILE_K, rounds = size / THREADS;
  constexpr uint32_t batch = rounds % 8 == 0 ? 8 : rounds % 4 == 0 ? 4 : 1;  // loads in flight at once
  SIMT_STAGE_START(load_tile_to_smem);
  const T *tile = gmem + simt::tile_offset<GMEM_LAYOUT>(mn_index * TILE_MN, k_index * TILE_K, leading_dim);
  const auto read = [=](uint32_t round) __attribute__((always_inline)) {
    constexpr bool whole_rows = THREADS % width == 0;  // then a thread keeps its column
    const uint32_t index = round * THREADS + tid;
    const uint32_t row = whole_rows ? round * (THREADS / width) + tid / width : index / width;
    const uint32_t column = (whole_rows ? tid : index) % width;
    return tile[simt::tile_offset<GMEM_LAYOUT>(k_major ? row : column, k_major ? column : row, leading_dim)];
  };
#pragma nounroll
  for (uint32_t round = 0; round < rounds; round += batch) {
    T values[batch];
#pragma unroll
    for (uint32_t i = 0; i < batch; i++) values[i] = read(round + i);
#pragma unroll
    for (uint32_t i = 0; i < batch; i++) smem[(round + i) * THREADS + tid] = values[i];
  }
  if constexpr (size % THREADS != 0) {
    SIMT_IF(tid < size % THREADS)
      smem[rounds * THREADS + tid] = read(rounds);
    SIMT_ENDIF
  }
  SIMT_STAGE_END(load_tile_to_smem);
}

// result = a b, plus c if LOAD_ACCUM, for dense tiles in shared memory; c and result are row-major.
// Each warp computes one piece, of 16 x 8 with 8 lanes, and the block needs a warp for every piece.
// All warps meet at barrier `block_id` before the result is written, so it may overlap an operand.
template <typename T, MemLayout LAYOUT_A, MemLayout LAYOUT_B, uint32_t M, uint32_t N, uint32_t K,
          bool LOAD_ACCUM, bool WRITE_TO_SMEM>
SIMT_INLINE void thread_block_gemm_single_tile(const T *a, const T *b, const float *c, float *result,
                                               uint32_t tid, uint32_t threads,
                                               uint32_t /*blocks_per_cluster*/, uint32_t block_id,
                                               const char *file = __builtin_FILE(),
                                               int line = __builtin_LINE()) {
  using namespace simt;
  static_assert(WRITE_TO_SMEM, "registers do not outlive the call: to accumulate in them, use simt::mma");
  static_assert(M % (2 * MMA_SIZE) == 0 && N % MMA_SIZE == 0 && K % MMA_DEPTH<T> == 0,
                "the tile must be a whole number of the warps' pieces");
  constexpr uint32_t across = N / MMA_SIZE, pieces = M / (2 * MMA_SIZE) * across;
  SIMT_ASSERT_AT(file, line, threads >= pieces * NUM_THREADS);
  SIMT_STAGE_START(thread_block_gemm_single_tile);
  const uint32_t warp = tid / NUM_THREADS, lane = tid % NUM_THREADS;
  const uint32_t row = warp / across * 2 * MMA_SIZE, column = warp % across * MMA_SIZE;
  const uint32_t corner = (row + accumulator_row(lane, 0)) * N + column + accumulator_column(lane, 0);
  const auto offset = [](uint32_t j) { return accumulator_row(0, j) * N + accumulator_column(0, j); };
  const bool has_piece = threads == pieces * NUM_THREADS || warp < pieces;

  Fragment upper{}, lower{};
  if (has_piece) {
    if constexpr (LOAD_ACCUM) {
#pragma unroll
      for (uint32_t j = 0; j < 8; j++) {
        upper.reg[j] = (c + corner)[offset(j)];
        lower.reg[j] = (c + corner)[offset(j) + MMA_SIZE * N];
      }
    }
#pragma nounroll
    for (uint32_t k = 0; k < K; k += MMA_DEPTH<T>) {
      const auto columns = tile_fragment<LAYOUT_B, N, K>(b, column + b_column(lane), k);
      mma<0>(upper, tile_fragment<LAYOUT_A, M, K>(a, row + a_row(lane), k), columns);
      mma<1>(lower, tile_fragment<LAYOUT_A, M, K>(a, row + MMA_SIZE + a_row(lane), k), columns);
    }
  }
  threadblock_barrier(block_id, threads / NUM_THREADS / SIMT_BARRIER_CORES);
  if (has_piece) {
#pragma unroll
    for (uint32_t j = 0; j < 8; j++) {
      (result + corner)[offset(j)] = upper.reg[j];
      (result + corner)[offset(j) + MMA_SIZE * N] = lower.reg[j];
    }
  }
  SIMT_STAGE_END(thread_block_gemm_single_tile);
}
