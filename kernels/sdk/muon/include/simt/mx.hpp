// What simt.lang's operations on MX-Gemmini are lowered to. One thread calls them.
#pragma once
#include <mxgemmini_mmio.h>
#include <radiance.h>

namespace simt::mx {

constexpr unsigned FP8 = 0, FP6 = 1, BF16 = 3, TABLE_BYTES = 12, TABLES = 64;
using Bytes = const __shared uint8_t *;

// Its loads follow the thread's own stores. Those of other threads need a barrier.
SIMT_INLINE void wait() {
  gemmini_fence_waitcount(0);
  gemmini_fence();
}

SIMT_INLINE void fence_and_wait() {
  mu_fence_smem();
  wait();
}

// In ascending words. The loads of a batch overlap.
template <unsigned BYTES> SIMT_INLINE void send(uint32_t to, Bytes from) {
  constexpr unsigned BATCH = BYTES % 32 ? 4 : 8;
#pragma nounroll
  for (unsigned at = 0; at < BYTES; at += 4 * BATCH) {
    uint32_t words[BATCH];
#pragma unroll
    for (unsigned i = 0; i < BATCH; i++) words[i] = load32_shared(uint32_t(from) + at + 4 * i);
#pragma unroll
    for (unsigned i = 0; i < BATCH; i++) store_shared(to + at, 4 * i, words[i]);
  }
}

// A set takes effect with its last word.
template <unsigned COUNT> SIMT_INLINE void send_tables(uint32_t to, Bytes from) {
  send<COUNT * TABLE_BYTES>(to, from);
  if (COUNT < TABLES) store_shared(to, TABLES * TABLE_BYTES - 4, 0);
}

template <unsigned I, unsigned J, unsigned K>
SIMT_INLINE void loop(Bytes a, Bytes b, const __shared void *c, bool adds, unsigned skips) {
  gemmini_loop_ws_spad(I, J, K, 0, 0, 0, uint32_t(a) / DIM, uint32_t(b) / DIM + K * J * DIM, 0, uint32_t(c) / DIM, 0, 0,
                       0, 0, adds, NO_ACTIVATION, 0, 0, 0, skips);
}

// An operand with a stride is first loaded from `far_a` or `far_b`. Without STORES, C stays in the accumulator.
template <unsigned FORMAT, unsigned M, unsigned N, unsigned DEPTH, unsigned A_STRIDE, unsigned B_STRIDE, bool STORES>
SIMT_INLINE void matmul(const uint8_t *far_a, const uint8_t *far_b, Bytes a, Bytes b, Bytes a_scales, Bytes b_scales,
                        Bytes a_tables, Bytes b_tables, const __shared void *c, bool accumulate) {
  constexpr unsigned EDGE = FORMAT == FP8 ? DIM : 2 * DIM, I = M / EDGE, J = N / EDGE, K = DEPTH / DIM;
  gemmini_extended3_config_ex(WEIGHT_STATIONARY, 0, 0, 0, 1, 1, 0, 0, 0, FORMAT, FORMAT, BF16, FORMAT == FP6);
  gemmini_config_st(2 * N);
  gemmini_mxquant_config_mvout(0, I, J, K, 0, 0, 1);
  fence_and_wait();  // scales are placed by the format in force
  if (A_STRIDE || B_STRIDE) {
    gemmini_extended3_config_ld(A_STRIDE, 0, 0, 0);
    gemmini_extended3_config_ld(B_STRIDE, 0, 0, 1);
    simt_mx_command(k_LOOP_WS_CONFIG_ADDRS_AB, A_STRIDE ? rad_device_to_host_address(uint32_t(far_a)) : 0,
                    B_STRIDE ? rad_device_to_host_address(uint32_t(far_b)) : 0);
    simt_mx_command(k_LOOP_WS_CONFIG_STRIDES_AB, A_STRIDE, B_STRIDE);
    loop<I, J, K>(a, b, c, false, loop_matmul_skips(!A_STRIDE, !B_STRIDE, 1, 1, 1));
  }
  send<DEPTH / 32 * M>(GEMMINI_SF_MEM_A, a_scales);
  send<DEPTH / 32 * N>(GEMMINI_SF_MEM_B, b_scales);
  if (FORMAT == FP6) {
    send_tables<M / 2>(GEMMINI_LUT1_ADDR, a_tables);
    send_tables<N / 2>(GEMMINI_LUT0_ADDR, b_tables);
  }
  fence_and_wait();
  loop<I, J, K>(a, b, c, accumulate, loop_matmul_skips(1, 1, 1, 0, !STORES));
  fence_and_wait();
}

// The rest is in fp8, and returns before the unit has ended.

// A change of stride would wait for every loop, so the two load states keep theirs.
template <unsigned A_STRIDE, unsigned B_STRIDE> SIMT_INLINE void set_up() {
  if (vx_core_id() != 0) return;
  gemmini_extended3_config_ex(WEIGHT_STATIONARY, 0, 0, 0, 1, 1, 0, 0, 0, FP8, FP8, BF16, 0);
  gemmini_extended3_config_ld(A_STRIDE, 0, 0, 0);
  gemmini_extended3_config_ld(B_STRIDE, 0, 0, 1);
  wait();
}

// Brings rows into the L2, by loading a byte of each line into a block that nothing uses. The DMA has 16 reads
// in flight, where a core stops at each line of code that it misses, and at each store that evicts a dirty line.
template <unsigned LINE_BYTES, unsigned SPARE_ROW, unsigned ROWS, unsigned BYTES>
SIMT_INLINE void prefetch(const void *first, uint32_t stride) {
  constexpr unsigned STATE = 2, MVIN_IN_STATE = 14;
  gemmini_extended3_config_ld(stride, 0, 0, STATE);
#pragma nounroll
  for (uint32_t at = uint32_t(first); at < uint32_t(first) + BYTES; at += LINE_BYTES) {
    simt_mx_command(MVIN_IN_STATE, rad_device_to_host_address(at), simt_mx_pair(ROWS << 16 | 1, SPARE_ROW));
  }
}

extern "C" const char _start[], __init_array_start[];

template <unsigned LINE_BYTES, unsigned SPARE_ROW> SIMT_INLINE void prefetch_code() {
  if (vx_core_id() != 0) return;
#pragma nounroll
  for (uint32_t at = uint32_t(_start); at < uint32_t(__init_array_start); at += DIM * LINE_BYTES) {
    prefetch<LINE_BYTES, SPARE_ROW, DIM, 1>((const void *)at, LINE_BYTES);
  }
}

// As a loop's A in load state 0, and as its B in 1. Both lie alike.
template <unsigned STATE, bool SETS_STRIDE, unsigned STRIDE, unsigned ROWS, unsigned COLUMNS>
SIMT_INLINE void load(const uint8_t *far, Bytes near) {
  const uint64_t from = rad_device_to_host_address(uint32_t(far));
  if (SETS_STRIDE) gemmini_extended3_config_ld(STRIDE, 0, 0, STATE);
  simt_mx_command(k_LOOP_WS_CONFIG_ADDRS_AB, STATE ? 0 : from, STATE ? from : 0);
  simt_mx_command(k_LOOP_WS_CONFIG_STRIDES_AB, STRIDE, STRIDE);
  constexpr unsigned DOWN = ROWS / DIM, ACROSS = COLUMNS / DIM;
  if (STATE) loop<1, ACROSS, DOWN>(near, near, near, false, loop_matmul_skips(1, 0, 1, 1, 1));
  else loop<DOWN, 1, ACROSS>(near, near, near, false, loop_matmul_skips(0, 1, 1, 1, 1));
}

template <unsigned SIDE, unsigned BUFFER, unsigned BYTES> SIMT_INLINE void send_scales(Bytes from) {
  send<BYTES>((SIDE ? GEMMINI_SF_MEM_B : GEMMINI_SF_MEM_A) + BUFFER * GEMMINI_SF_MEM_BUFFER_OFFSET, from);
}

// No loop may be running.
template <unsigned M, unsigned N, unsigned DEPTH, unsigned A_BUFFER, unsigned B_BUFFER>
SIMT_INLINE void start(Bytes a, Bytes b, bool accumulate) {
  gemmini_mxquant_config_mvout(0, M / DIM, N / DIM, DEPTH / DIM, A_BUFFER, B_BUFFER, 1);
  loop<M / DIM, N / DIM, DEPTH / DIM>(a, b, a, accumulate, loop_matmul_skips(1, 1, 1, 0, 1));
}

template <unsigned M, unsigned N> SIMT_INLINE void store(const __shared void *c) {
  wait();
  gemmini_config_st(2 * N);
  loop<M / DIM, N / DIM, 1>(Bytes(c), Bytes(c), c, false, loop_matmul_skips(1, 1, 1, 1, 0));
}

}  // namespace simt::mx
