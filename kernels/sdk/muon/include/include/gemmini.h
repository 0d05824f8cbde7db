// The commands of Muon's MX matrix unit, under the names that Radiance's kernels use.
//
// Call them from one thread at a time: the unit has one pair of argument registers. All but the waits return
// before their work is done. An address in memory is the host's: see rad_device_to_host_address.
#pragma once
#include <gemmini_mmio.h>
#include <math.h>
#include <mu_intrinsics.h>
#include <stddef.h>
#include <stdint.h>
#ifdef __cplusplus
#include <utility>  // those kernels use std::pair without including it
#endif

typedef uint8_t elem_t;
typedef uint8_t welem_t;

// The scratchpad is the shared memory, in rows of DIM bytes.
#define DIM 16
#define BANK_NUM 4
#define BANK_ROWS (SMEM_SIZE / DIM / BANK_NUM)
#define ACC_ROWS 256
#define ADDR_LEN 32
#define GARBAGE_ADDR 0xffffffffu

#define WEIGHT_STATIONARY 1
#define NO_ACTIVATION 0
// The unit has no use for these scales.
#define MVIN_SCALE_IDENTITY 0
#define ACC_SCALE_IDENTITY 0

#define XCUSTOM_ACC 3
#define k_CONFIG 0
#define k_MVIN 2
#define k_MVOUT 3
#define k_FLUSH 7
#define k_LOOP_WS 8
#define k_LOOP_WS_CONFIG_BOUNDS 9
#define k_LOOP_WS_CONFIG_ADDRS_AB 10
#define k_LOOP_WS_CONFIG_ADDRS_DC 11
#define k_LOOP_WS_CONFIG_STRIDES_AB 12
#define k_LOOP_WS_CONFIG_STRIDES_DC 13
#define k_LOOP_WS_CONFIG_SPAD_AB 24
#define CONFIG_SCALE_MEM 26

#define SIMT_MX_REGISTERS 0x84000

SIMT_INLINE uint64_t simt_mx_pair(uint32_t high, uint32_t low) { return (uint64_t)high << 32 | low; }

SIMT_INLINE void simt_mx_command(unsigned funct, uint64_t rs1, uint64_t rs2) {
  store64_shared(SIMT_MX_REGISTERS, 0x10, rs1);
  store64_shared(SIMT_MX_REGISTERS, 0x18, rs2);
  store_shared(SIMT_MX_REGISTERS, 0, 0x0020b07b | funct << 25);
}

// Used with no semicolon.
#define ROCC_INSTRUCTION_RS1_RS2(opcode, rs1, rs2, funct)     \
  {                                                           \
    simt_mx_command(funct, (uint64_t)(rs1), (uint64_t)(rs2)); \
  }

SIMT_INLINE void gemmini_flush(int skip) { simt_mx_command(k_FLUSH, skip, 0); }

// A format is 0 for fp8, 1 for fp6, 2 for fp4, or, for C alone, 3 for bf16.
SIMT_INLINE void gemmini_extended3_config_ex(unsigned dataflow, unsigned activation, unsigned shift, uint32_t scale,
                                             unsigned c_step, unsigned a_step, int transpose_a, int transpose_b,
                                             int only_steps, unsigned a_format, unsigned b_format,
                                             unsigned c_format, int uses_tables) {
  const uint32_t formats = a_format | b_format << 2 | c_format << 4;
  const uint32_t modes = dataflow << 2 | activation << 3 | uses_tables << 5 | only_steps << 7;
  const uint32_t fields = modes | transpose_a << 8 | transpose_b << 9 | formats << 10 | a_step << 16;
  simt_mx_command(k_CONFIG, simt_mx_pair(scale, fields), simt_mx_pair(c_step << 16, shift));
}

// Load state 0 serves mvin and a loop's A, and 1 its B.
SIMT_INLINE void gemmini_extended3_config_ld(uint32_t stride_bytes, uint32_t scale, int shrunk, unsigned state) {
  simt_mx_command(k_CONFIG, simt_mx_pair(scale, 1 | shrunk << 2 | state << 3 | 1 << 8 | DIM << 16), stride_bytes);
}
SIMT_INLINE void gemmini_config_ld(uint32_t stride_bytes) { gemmini_extended3_config_ld(stride_bytes, 0, 0, 0); }

SIMT_INLINE void gemmini_extended_config_st(uint32_t stride_bytes, unsigned activation, uint32_t scale) {
  simt_mx_command(k_CONFIG, 2 | activation << 2, simt_mx_pair(scale, stride_bytes));
}
SIMT_INLINE void gemmini_config_st(uint32_t stride_bytes) { gemmini_extended_config_st(stride_bytes, 0, 0); }

// The bounds must be those of the loops that follow. A table serves 2 ** `table_shift` rows or columns.
SIMT_INLINE void gemmini_mxquant_config_mvout(uint64_t output_scales, unsigned i, unsigned j, unsigned k,
                                              unsigned a_buffer, unsigned b_buffer, uint16_t table_shift) {
  const uint32_t fields = i << 1 | j << 10 | k << 19 | a_buffer << 28 | b_buffer << 29;
  simt_mx_command(CONFIG_SCALE_MEM, output_scales | simt_mx_pair(fields, 0), table_shift);
}

SIMT_INLINE void gemmini_extended_mvin(uint64_t from, uint32_t row, unsigned columns, unsigned rows) {
  simt_mx_command(k_MVIN, from, simt_mx_pair(rows << 16 | columns, row));
}
SIMT_INLINE void gemmini_mvin(uint64_t from, uint32_t row) { gemmini_extended_mvin(from, row, DIM, DIM); }
SIMT_INLINE void gemmini_mvout(uint64_t to, uint32_t row) {
  simt_mx_command(k_MVOUT, to, simt_mx_pair(DIM << 16 | DIM, row));
}

SIMT_INLINE void gemmini_loop_ws_config_bounds(unsigned i, unsigned j, unsigned k, unsigned pad_i, unsigned pad_j,
                                               unsigned pad_k) {
  simt_mx_command(k_LOOP_WS_CONFIG_BOUNDS, simt_mx_pair(pad_k, pad_j << 16 | pad_i), simt_mx_pair(k, j << 16 | i));
}

// The stages that a loop leaves out.
#define loop_matmul_skips(a, b, d, compute, store) \
  ((a) << 3 | (b) << 4 | (d) << 5 | (compute) << 6 | (store) << 7)

// A loop on scratchpad rows, with sizes in blocks. B is given by the row after its last.
SIMT_INLINE void gemmini_loop_ws_spad(unsigned i, unsigned j, unsigned k, unsigned pad_i, unsigned pad_j,
                                      unsigned pad_k, uint32_t a_row, uint32_t b_end, uint32_t d_row,
                                      uint32_t c_row, int transpose_a, int transpose_b, int full_c, int low_d,
                                      int accumulate, unsigned activation, unsigned a_id, unsigned b_id, int adds,
                                      unsigned skips) {
  (void)d_row;
  const uint32_t to_shared = 1 << 9;
  gemmini_loop_ws_config_bounds(i, j, k, pad_i, pad_j, pad_k);
  simt_mx_command(k_LOOP_WS_CONFIG_SPAD_AB, a_row, b_end);
  simt_mx_command(k_LOOP_WS, accumulate | full_c << 1 | low_d << 2 | activation << 8 | b_id << 16 | a_id << 18,
                  simt_mx_pair(c_row, transpose_a | transpose_b << 1 | adds << 2 | skips | to_shared));
}

// Waits until the unit is not busy.
SIMT_INLINE void gemmini_fence(void) {
  while (load32_shared(SIMT_MX_REGISTERS + 0x20)) {
  }
  __asm__ volatile("" ::: "memory");
}

// Waits until at most `count` loops are running.
SIMT_INLINE void gemmini_fence_waitcount(unsigned count) {
  while (load32_shared(SIMT_MX_REGISTERS + 0x28) > count) {
  }
  __asm__ volatile("" ::: "memory");
}

// Waits until the unit can take a command.
SIMT_INLINE void gemmini_fence_ready(void) {
  while (!load32_shared(SIMT_MX_REGISTERS + 0x08)) {
  }
}
