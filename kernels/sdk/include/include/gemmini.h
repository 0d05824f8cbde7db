// The matrix unit under the names that Radiance kernels use; they include this whether or not they use it.
// New code is better served by <simt/gemmini.h>.
//
// A kernel may go on to include Radiance's own gemmini_mmio.h. Its macros and functions then take over.
#pragma once
#define GEMMINI_PARAMS_H  // that header asks for this
#include <stddef.h>
#include <stdint.h>

#include "../gemmini_mmio.h"
#ifdef __cplusplus
#include <utility>  // those kernels use std::pair without including it
#endif

#define XCUSTOM_ACC 3
#define k_LOOP_WS 8
#define k_LOOP_WS_CONFIG_BOUNDS 9
#define k_LOOP_WS_CONFIG_ADDRS_AB 10
#define k_LOOP_WS_CONFIG_ADDRS_DC 11
#define k_LOOP_WS_CONFIG_STRIDES_AB 12
#define k_LOOP_WS_CONFIG_STRIDES_DC 13

#if SIMT_GEMMINI_ELEMENT_BYTES == 2
typedef uint16_t elem_t;
#else
typedef float elem_t;
#endif

#if SIMT_GEMMINI_UNITS
#include <simt/gemmini.h>

#define DIM SIMT_GEMMINI_DIM
#define WEIGHT_STATIONARY 1
#define NO_ACTIVATION 0
#define RELU 1
#define GARBAGE_ADDR SIMT_GEMMINI_NOWHERE
#define MVIN_SCALE_IDENTITY ((elem_t)(sizeof(elem_t) == 2 ? 0x3c00 : 1))
#define ACC_SCALE_IDENTITY 1.0f
#define SMEM_MAT_OFFSET(y, x, width) simt_gemmini_index(0, y, x, width)
#define SMEM_TO_SPAD(address) simt_gemmini_row(0, (const void *)(address))
#define GEMMINI_CISC_SET_AB_STRIDE 8

// All of these drive unit 0, except a CISC word, which names its own.
#define GEMMINI_TILE_IDX() 0

// Used with no semicolon.
#define ROCC_INSTRUCTION_RS1_RS2(opcode, rs1, rs2, funct)             \
  {                                                                   \
    simt_gemmini_command(0, funct, (uint64_t)(rs1), (uint64_t)(rs2)); \
  }
#define GEMMINI_CISC_CMD_R(word) simt_gemmini_cisc(0, word, 0)
#define GEMMINI_CISC_CMD_I GEMMINI_CISC_CMD_R
#define GEMMINI_CISC_IMM(opcode, unit) ((opcode) | (unit) << 5)
#define gemmini_fence() simt_gemmini_wait(0)
#define loop_matmul_skips(a, b, d, compute, store) \
  ((a) << 3 | (b) << 4 | (d) << 5 | (compute) << 6 | (store) << 7)

// The hardware ignores the dataflow, and this activation and shift.
SIMT_INLINE void gemmini_extended_config_ex(unsigned unit, int dataflow, int activation, int shift,
                                            unsigned a_step, int transpose_a, int transpose_b) {
  (void)activation, (void)shift;
  simt_gemmini_command(unit, SIMT_GEMMINI_CONFIG,
                       a_step << 16 | transpose_b << 9 | transpose_a << 8 | dataflow << 2, 1ull << 48);
}

SIMT_INLINE void gemmini_extended3_config_ld(unsigned unit, uint32_t stride_bytes, elem_t scale, int shrunk,
                                             unsigned state) {
  uint32_t bits = 0;
  __builtin_memcpy(&bits, &scale, sizeof scale);
  simt_gemmini_config_load_scaled(unit, state, stride_bytes, bits, shrunk);
}

SIMT_INLINE void gemmini_extended_config_st(unsigned unit, uint32_t stride_bytes, int activation, float scale) {
  uint32_t bits;
  __builtin_memcpy(&bits, &scale, sizeof scale);
  simt_gemmini_command(unit, SIMT_GEMMINI_CONFIG, activation << 2 | 2, simt_gemmini_pair(bits, stride_bytes));
}

// A loop on scratchpad rows, with sizes in blocks. B is given by the row after its last.
SIMT_INLINE void gemmini_loop_ws_spad(unsigned unit, unsigned i, unsigned j, unsigned k, unsigned pad_i,
                                      unsigned pad_j, unsigned pad_k, uint32_t a_row, uint32_t b_end,
                                      uint32_t c_row, int transpose_a, int transpose_b, int full_c, int low_d,
                                      int accumulate, int activation, int a_id, int b_id, int adds,
                                      unsigned skips) {
  const unsigned dim = simt_gemmini_dim(unit);
  simt_gemmini_loop_bounds(unit, i * dim - pad_i, j * dim - pad_j, k * dim - pad_k);
  simt_gemmini_command(unit, SIMT_GEMMINI_LOOP_ROWS, a_row, b_end);
  simt_gemmini_command(
      unit, SIMT_GEMMINI_LOOP, a_id << 18 | b_id << 16 | activation << 8 | low_d << 2 | full_c << 1 | accumulate,
      simt_gemmini_pair(c_row, SIMT_GEMMINI_TO_SHARED | skips | adds << 2 | transpose_b << 1 | transpose_a));
}

SIMT_INLINE void sp_tiled_matmul_full_spad_ws(uint32_t a_row, uint32_t b_row, uint32_t d_row, uint32_t c_row,
                                              unsigned i, unsigned j, unsigned k, unsigned pad_i,
                                              unsigned pad_j, unsigned pad_k, int transpose_a,
                                              int transpose_b, int full_c, int low_d, int accumulate,
                                              int activation, unsigned skips) {
  (void)d_row;
  gemmini_loop_ws_spad(0, i, j, k, pad_i, pad_j, pad_k, a_row, b_row + k * j * DIM, c_row, transpose_a,
                       transpose_b, full_c, low_d, accumulate, activation, 0, 0, 0, skips);
}

#define gemmini_extended_config_ex(...) gemmini_extended_config_ex(GEMMINI_TILE_IDX(), __VA_ARGS__)
#define gemmini_extended3_config_ld(...) gemmini_extended3_config_ld(GEMMINI_TILE_IDX(), __VA_ARGS__)
#define gemmini_extended_config_st(...) gemmini_extended_config_st(GEMMINI_TILE_IDX(), __VA_ARGS__)
// Some of those kernels leave out the semicolon after these two.
#define gemmini_loop_ws_spad(i, j, k, pad_i, pad_j, pad_k, a_row, b_end, d_row, ...) \
  gemmini_loop_ws_spad(GEMMINI_TILE_IDX(), i, j, k, pad_i, pad_j, pad_k, a_row, b_end, __VA_ARGS__);
#define sp_tiled_matmul_full_spad_ws(...) sp_tiled_matmul_full_spad_ws(__VA_ARGS__);

// Of two functions that fit a call equally, C++ takes the one that is not a template.
#ifdef __cplusplus
#define SIMT_REPLACEABLE template <class = void> SIMT_INLINE
#else
#define SIMT_REPLACEABLE SIMT_INLINE
#endif

#if SIMT_GEMMINI_CISC == 3
#define virgo_fence(count) simt_gemmini_wait_loops(0, count)
SIMT_REPLACEABLE void gemmini_manual_job(void) { simt_gemmini_cisc(0, 2, 0); }
SIMT_REPLACEABLE void gemmini_tile_store_c_spad(unsigned region) { simt_gemmini_tile_store_shared(0, region); }

// Tile (i, j, k) of row-major matrices of size m, n, k.
SIMT_REPLACEABLE void gemmini_tile_load_ab(const elem_t *a, const elem_t *b, unsigned a_region,
                                           unsigned b_region, unsigned i, unsigned j, unsigned k,
                                           unsigned size_m, unsigned size_n, unsigned size_k, unsigned tile_m,
                                           unsigned tile_n, unsigned tile_k) {
  (void)size_m;
  const unsigned y = i * tile_m, x = j * tile_n, depth = k * tile_k;
  simt_gemmini_tile_load(0, a + y * size_k + depth, size_k, a_region, b + depth * size_n + x, size_n,
                         b_region);
}

SIMT_REPLACEABLE void gemmini_tile_store_c_gmem(elem_t *c, unsigned i, unsigned j, unsigned size_m,
                                                unsigned size_n, unsigned tile_m, unsigned tile_n) {
  (void)size_m;
  simt_gemmini_tile_store(0, c + i * tile_m * size_n + j * tile_n, size_n);
}

#ifdef __cplusplus
// Of two templates, it takes the one without a parameter pack.
template <bool to_shared = false, class... None>
SIMT_INLINE void gemmini_tile_compute(unsigned a_region, unsigned b_region, unsigned c_region,
                                      bool accumulate, None...) {
  if (to_shared) {
    simt_gemmini_tile_matmul_to_shared(0, a_region, b_region, c_region);
  } else {
    simt_gemmini_tile_matmul(0, a_region, b_region, accumulate);
  }
}
#endif
#endif
#endif
