// What simt.lang's mx_matmul is lowered to. One thread calls it.
#pragma once
#include <mxgemmini_mmio.h>
#include <radiance.h>

namespace simt::mx {

constexpr unsigned FP8 = 0, FP6 = 1, BF16 = 3, TABLE_BYTES = 12, TABLES = 64;
using Bytes = const __shared uint8_t *;

SIMT_INLINE void wait() {
  mu_fence_smem();
  gemmini_fence_waitcount(0);
  gemmini_fence();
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

// An operand with a stride is first loaded from `far_a` or `far_b`. Without STORES, C stays in the accumulator.
template <unsigned FORMAT, unsigned M, unsigned N, unsigned DEPTH, unsigned A_STRIDE, unsigned B_STRIDE, bool STORES>
SIMT_INLINE void matmul(const uint8_t *far_a, const uint8_t *far_b, Bytes a, Bytes b, Bytes a_scales, Bytes b_scales,
                        Bytes a_tables, Bytes b_tables, const __shared void *c, bool accumulate) {
  constexpr unsigned EDGE = FORMAT == FP8 ? DIM : 2 * DIM, I = M / EDGE, J = N / EDGE, K = DEPTH / DIM;
  const auto loop = [&](bool adds, unsigned skips) __attribute__((always_inline, nodebug)) {
    gemmini_loop_ws_spad(I, J, K, 0, 0, 0, uint32_t(a) / DIM, uint32_t(b) / DIM + K * J * DIM, 0, uint32_t(c) / DIM, 0,
                         0, 0, 0, adds, NO_ACTIVATION, 0, 0, 0, skips);
  };
  gemmini_extended3_config_ex(WEIGHT_STATIONARY, 0, 0, 0, 1, 1, 0, 0, 0, FORMAT, FORMAT, BF16, FORMAT == FP6);
  gemmini_config_st(2 * N);
  gemmini_mxquant_config_mvout(0, I, J, K, 0, 0, 1);
  wait();  // scales are placed by the format in force
  if (A_STRIDE || B_STRIDE) {
    gemmini_extended3_config_ld(A_STRIDE, 0, 0, 0);
    gemmini_extended3_config_ld(B_STRIDE, 0, 0, 1);
    simt_mx_command(k_LOOP_WS_CONFIG_ADDRS_AB, A_STRIDE ? rad_device_to_host_address(uint32_t(far_a)) : 0,
                    B_STRIDE ? rad_device_to_host_address(uint32_t(far_b)) : 0);
    simt_mx_command(k_LOOP_WS_CONFIG_STRIDES_AB, A_STRIDE, B_STRIDE);
    loop(false, loop_matmul_skips(!A_STRIDE, !B_STRIDE, 1, 1, 1));
  }
  send<DEPTH / 32 * M>(GEMMINI_SF_MEM_A, a_scales);
  send<DEPTH / 32 * N>(GEMMINI_SF_MEM_B, b_scales);
  if (FORMAT == FP6) {
    send_tables<M / 2>(GEMMINI_LUT1_ADDR, a_tables);
    send_tables<N / 2>(GEMMINI_LUT0_ADDR, b_tables);
  }
  wait();
  loop(accumulate, loop_matmul_skips(1, 1, 1, 0, !STORES));
  wait();
}

}  // namespace simt::mx
