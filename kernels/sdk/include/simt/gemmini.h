// The driver of the Gemmini matrix unit. docs/reference/matrix-units.md explains the unit.
//
// Call it from one thread at a time: a unit has one pair of argument registers. Every call but the waits
// returns before its work is done. Sizes and strides count elements unless their names say bytes.
#pragma once
#include <stdint.h>
#include <vx_intrinsics.h>

#if !SIMT_GEMMINI_UNITS
#error "this machine has no Gemmini unit: see gemmini.units, and leave 16 KiB of smem.window_kib for devices"
#endif

#if SIMT_GEMMINI_ELEMENT_BYTES == 2
typedef uint16_t simt_gemmini_element;  // fp16 bits
#define SIMT_GEMMINI_ONE 0x3c00u
#else
typedef float simt_gemmini_element;
#define SIMT_GEMMINI_ONE 0x3f800000u
#endif

// A local address is a row number, with these bits for the accumulator.
#define SIMT_GEMMINI_ACCUMULATOR 0x80000000u
#define SIMT_GEMMINI_ADD 0x40000000u
#define SIMT_GEMMINI_RAW 0x20000000u
#define SIMT_GEMMINI_NOWHERE 0xffffffffu

enum {
  SIMT_GEMMINI_CONFIG = 0,
  SIMT_GEMMINI_MVIN2 = 1,
  SIMT_GEMMINI_MVIN = 2,
  SIMT_GEMMINI_MVOUT = 3,
  SIMT_GEMMINI_COMPUTE_PRELOADED = 4,
  SIMT_GEMMINI_COMPUTE_ACCUMULATED = 5,
  SIMT_GEMMINI_PRELOAD = 6,
  SIMT_GEMMINI_LOOP = 8,
  SIMT_GEMMINI_LOOP_BOUNDS = 9,
  SIMT_GEMMINI_LOOP_ADDRESSES_AB = 10,
  SIMT_GEMMINI_LOOP_ADDRESSES_DC = 11,
  SIMT_GEMMINI_LOOP_STRIDES_AB = 12,
  SIMT_GEMMINI_LOOP_STRIDES_DC = 13,
  SIMT_GEMMINI_MVIN3 = 14,
  SIMT_GEMMINI_MVOUT_SPAD = 23,
  SIMT_GEMMINI_LOOP_ROWS = 24,
};

// The stages of a loop, and its options.
enum {
  SIMT_GEMMINI_TRANSPOSE_A = 1 << 0,
  SIMT_GEMMINI_TRANSPOSE_B = 1 << 1,
  SIMT_GEMMINI_LOAD_A = 1 << 3,
  SIMT_GEMMINI_LOAD_B = 1 << 4,
  SIMT_GEMMINI_LOAD_D = 1 << 5,
  SIMT_GEMMINI_COMPUTE = 1 << 6,
  SIMT_GEMMINI_STORE = 1 << 7,
  SIMT_GEMMINI_TO_SHARED = 1 << 9,
  SIMT_GEMMINI_ACCUMULATE = 1 << 16,
};

SIMT_INLINE unsigned simt_gemmini_dim(unsigned unit) {
  return unit == 0 ? SIMT_GEMMINI_DIM : SIMT_GEMMINI_SECOND_DIM;
}

// The scratchpad row at an address of shared memory.
SIMT_INLINE uint32_t simt_gemmini_row(unsigned unit, const volatile void *shared) {
  return ((uintptr_t)shared - SMEM_BASE) / (simt_gemmini_dim(unit) * SIMT_GEMMINI_ELEMENT_BYTES);
}

// Where the unit keeps element (y, x) of a matrix `width` wide: in row-major blocks, each row-major.
SIMT_INLINE unsigned simt_gemmini_index(unsigned unit, unsigned y, unsigned x, unsigned width) {
  const unsigned dim = simt_gemmini_dim(unit);
  return y / dim * dim * width + x / dim * dim * dim + y % dim * dim + x % dim;
}

// ---- Registers ----

SIMT_INLINE volatile uint32_t *simt_gemmini_registers(unsigned unit) {
  return (volatile uint32_t *)(SMEM_BASE + SMEM_SIZE + __SIMT_GEMMINI_OFFSET + __SIMT_GEMMINI_BYTES * unit);
}

SIMT_INLINE uint64_t simt_gemmini_pair(uint32_t high, uint32_t low) { return (uint64_t)high << 32 | low; }

SIMT_INLINE void simt_gemmini_command(unsigned unit, unsigned funct, uint64_t rs1, uint64_t rs2) {
  volatile uint32_t *registers = simt_gemmini_registers(unit);
  __asm__ volatile("" ::: "memory");
  registers[4] = (uint32_t)rs1;
  registers[5] = (uint32_t)(rs1 >> 32);
  registers[6] = (uint32_t)rs2;
  registers[7] = (uint32_t)(rs2 >> 32);
  registers[0] = 0x0020b07b | funct << 25;
}

// Only lane 0 may be active: each half of a warp sends its first lane's word.
SIMT_INLINE void simt_gemmini_cisc(unsigned unit, unsigned opcode, uint32_t arguments) {
  __asm__ volatile("csrw 0xacc, %0" ::"r"(arguments << 8 | unit << 5 | opcode) : "memory");
}

SIMT_INLINE int simt_gemmini_busy(unsigned unit) { return simt_gemmini_registers(unit)[8]; }

// Waits until all that was sent has been done.
SIMT_INLINE void simt_gemmini_wait(unsigned unit) {
  while (simt_gemmini_busy(unit)) {
  }
  __asm__ volatile("" ::: "memory");
}

// ---- Basic commands ----

// `options` may have one of the two transposes.
SIMT_INLINE void simt_gemmini_config_execute(unsigned unit, unsigned options) {
  simt_gemmini_command(unit, SIMT_GEMMINI_CONFIG, 1 << 16 | (options & 3) << 8 | 1 << 2, 1ull << 48);
}

// Load state 0 serves mvin and a loop's A, 1 its B, and 2 its D. `scale` is the bits of an element.
// With `shrunk`, what is loaded to the accumulator is of the element type.
SIMT_INLINE void simt_gemmini_config_load_scaled(unsigned unit, unsigned state, uint32_t stride_bytes,
                                                 uint32_t scale, int shrunk) {
  const uint32_t fields = simt_gemmini_dim(unit) << 16 | state << 3 | !!shrunk << 2 | 1;
  simt_gemmini_command(unit, SIMT_GEMMINI_CONFIG, simt_gemmini_pair(scale, fields), stride_bytes);
}
SIMT_INLINE void simt_gemmini_config_load(unsigned unit, unsigned state, uint32_t stride_bytes) {
  simt_gemmini_config_load_scaled(unit, state, stride_bytes, SIMT_GEMMINI_ONE, 0);
}

// `scale` is the bits of a float. An fp16 unit ignores it.
SIMT_INLINE void simt_gemmini_config_store_scaled(unsigned unit, uint32_t stride_bytes, uint32_t scale,
                                                  int relu) {
  simt_gemmini_command(unit, SIMT_GEMMINI_CONFIG, !!relu << 2 | 2, simt_gemmini_pair(scale, stride_bytes));
}
SIMT_INLINE void simt_gemmini_config_store(unsigned unit, uint32_t stride_bytes) {
  simt_gemmini_config_store_scaled(unit, stride_bytes, 0x3f800000, 0);
}

SIMT_INLINE uint64_t simt_gemmini_block(uint32_t local_address, unsigned rows, unsigned columns) {
  return simt_gemmini_pair(rows << 16 | columns, local_address);
}

SIMT_INLINE void simt_gemmini_mvin(unsigned unit, unsigned state, const void *from, uint64_t block) {
  const unsigned funct = state == 0   ? SIMT_GEMMINI_MVIN
                         : state == 1 ? SIMT_GEMMINI_MVIN2
                                      : SIMT_GEMMINI_MVIN3;
  simt_gemmini_command(unit, funct, (uintptr_t)from, block);
}
SIMT_INLINE void simt_gemmini_mvout(unsigned unit, void *to, uint64_t block) {
  simt_gemmini_command(unit, SIMT_GEMMINI_MVOUT, (uintptr_t)to, block);
}
SIMT_INLINE void simt_gemmini_mvout_spad(unsigned unit, uint32_t row, uint32_t row_step, uint64_t block) {
  simt_gemmini_command(unit, SIMT_GEMMINI_MVOUT_SPAD, simt_gemmini_pair(row_step, row), block);
}
SIMT_INLINE void simt_gemmini_preload(unsigned unit, uint64_t weights, uint64_t result) {
  simt_gemmini_command(unit, SIMT_GEMMINI_PRELOAD, weights, result);
}
SIMT_INLINE void simt_gemmini_compute(unsigned unit, uint64_t a, uint64_t bias, int takes_new_weights) {
  simt_gemmini_command(
      unit, takes_new_weights ? SIMT_GEMMINI_COMPUTE_PRELOADED : SIMT_GEMMINI_COMPUTE_ACCUMULATED, a, bias);
}

// ---- Loops: C (m x n) = A (m x k) B (k x n), of any size that fits, in any CISC generation ----
// Two loops run at once and do not wait for each other. Wait between one that writes and one that reads.

SIMT_INLINE unsigned simt_gemmini_blocks(unsigned unit, unsigned size) {
  return (size + simt_gemmini_dim(unit) - 1) / simt_gemmini_dim(unit);
}

SIMT_INLINE void simt_gemmini_loop_bounds(unsigned unit, unsigned m, unsigned n, unsigned k) {
  const unsigned last = simt_gemmini_dim(unit) - 1;
  simt_gemmini_command(unit, SIMT_GEMMINI_LOOP_BOUNDS,
                       simt_gemmini_pair(-k & last, (-n & last) << 16 | (-m & last)),
                       simt_gemmini_pair(simt_gemmini_blocks(unit, k),
                                         simt_gemmini_blocks(unit, n) << 16 | simt_gemmini_blocks(unit, m)));
}

SIMT_INLINE void simt_gemmini_loop_operands(unsigned unit, const void *shared_a, const void *shared_b,
                                            unsigned n, unsigned k) {
  const uint32_t b_rows =
      simt_gemmini_blocks(unit, k) * simt_gemmini_blocks(unit, n) * simt_gemmini_dim(unit);
  simt_gemmini_command(unit, SIMT_GEMMINI_LOOP_ROWS, simt_gemmini_row(unit, shared_a),
                       simt_gemmini_row(unit, shared_b) + b_rows);
}

// Runs the stages that `options` names. `c_row` is where SIMT_GEMMINI_TO_SHARED stores.
SIMT_INLINE void simt_gemmini_loop_start(unsigned unit, unsigned options, uint32_t c_row) {
  if (SIMT_GEMMINI_CISC == 3) simt_gemmini_cisc(unit, 2, 0);  // counts it as a running loop
  simt_gemmini_command(unit, SIMT_GEMMINI_LOOP, options >> 16,
                       simt_gemmini_pair(c_row, (options & 0xffff) ^ 0xf8));
}

// Copies row-major A and B into blocks in shared memory. Either may be null. Load states 0 and 1 must have
// the same strides, in bytes.
SIMT_INLINE void simt_gemmini_load(unsigned unit, const void *a, unsigned a_stride, void *shared_a,
                                   const void *b, unsigned b_stride, void *shared_b, unsigned m, unsigned n,
                                   unsigned k) {
  simt_gemmini_command(unit, SIMT_GEMMINI_LOOP_ADDRESSES_AB, (uintptr_t)a, (uintptr_t)b);
  simt_gemmini_command(unit, SIMT_GEMMINI_LOOP_STRIDES_AB, a_stride, b_stride);
  simt_gemmini_loop_bounds(unit, m, n, k);
  simt_gemmini_loop_operands(unit, shared_a, shared_b, n, k);
  simt_gemmini_loop_start(unit, SIMT_GEMMINI_LOAD_A | SIMT_GEMMINI_LOAD_B | SIMT_GEMMINI_TO_SHARED, 0);
}

// Multiplies into the accumulator. `options` may have SIMT_GEMMINI_ACCUMULATE, and the transpose that
// simt_gemmini_config_execute was given. Unless `shared_c` is null, C is then stored there, in blocks.
SIMT_INLINE void simt_gemmini_matmul(unsigned unit, const void *shared_a, const void *shared_b,
                                     void *shared_c, unsigned m, unsigned n, unsigned k, unsigned options) {
  simt_gemmini_loop_bounds(unit, m, n, k);
  simt_gemmini_loop_operands(unit, shared_a, shared_b, n, k);
  options |= SIMT_GEMMINI_COMPUTE | SIMT_GEMMINI_TO_SHARED | (shared_c ? SIMT_GEMMINI_STORE : 0);
  simt_gemmini_loop_start(unit, options, shared_c ? simt_gemmini_row(unit, shared_c) : 0);
}

// Copies the accumulator to row-major C. The store state must have the same stride, in bytes.
SIMT_INLINE void simt_gemmini_store(unsigned unit, void *c, unsigned stride, unsigned m, unsigned n) {
  simt_gemmini_command(unit, SIMT_GEMMINI_LOOP_ADDRESSES_DC, 0, (uintptr_t)c);
  simt_gemmini_command(unit, SIMT_GEMMINI_LOOP_STRIDES_DC, 0, stride);
  simt_gemmini_loop_bounds(unit, m, n, 1);
  simt_gemmini_loop_start(unit, SIMT_GEMMINI_STORE, 0);
}

// Copies the accumulator to blocks in shared memory.
SIMT_INLINE void simt_gemmini_store_shared(unsigned unit, void *shared_c, unsigned m, unsigned n) {
  simt_gemmini_loop_bounds(unit, m, n, 1);
  simt_gemmini_loop_start(unit, SIMT_GEMMINI_STORE | SIMT_GEMMINI_TO_SHARED,
                          simt_gemmini_row(unit, shared_c));
}

#if SIMT_GEMMINI_CISC == 3
// ---- The same for one tile of SIMT_GEMMINI_TILE_M x _N x _K, in fewer instructions ----
// A region is a sixteenth of shared memory. A and C start where theirs starts; B ends where its region ends.
// Strides must be below 4096.

SIMT_INLINE void simt_gemmini_tile_load(unsigned unit, const void *a, unsigned a_stride, unsigned a_region,
                                        const void *b, unsigned b_stride, unsigned b_region) {
  simt_gemmini_command(unit, SIMT_GEMMINI_LOOP_ADDRESSES_AB, (uintptr_t)a, (uintptr_t)b);
  simt_gemmini_cisc(unit, 8, b_stride << 12 | a_stride);
  simt_gemmini_cisc(unit, 10, b_region << 8 | a_region);
}
SIMT_INLINE void simt_gemmini_tile_matmul(unsigned unit, unsigned a_region, unsigned b_region,
                                          int accumulate) {
  simt_gemmini_cisc(unit, 0, !!accumulate << 16 | b_region << 8 | a_region);
}
SIMT_INLINE void simt_gemmini_tile_matmul_to_shared(unsigned unit, unsigned a_region, unsigned b_region,
                                                    unsigned c_region) {
  simt_gemmini_cisc(unit, 1, c_region << 16 | b_region << 8 | a_region);
}
SIMT_INLINE void simt_gemmini_tile_store(unsigned unit, void *c, unsigned stride) {
  simt_gemmini_command(unit, SIMT_GEMMINI_LOOP_ADDRESSES_DC, 0, (uintptr_t)c);
  simt_gemmini_cisc(unit, 11, stride << 12);
  simt_gemmini_cisc(unit, 12, 0);
}
SIMT_INLINE void simt_gemmini_tile_store_shared(unsigned unit, unsigned c_region) {
  simt_gemmini_cisc(unit, 9, c_region);
}

// Waits until at most `count` loops have commands left to generate. Their last few may still be running.
SIMT_INLINE void simt_gemmini_wait_loops(unsigned unit, unsigned count) {
  while (simt_gemmini_registers(unit)[10] > count) {
  }
  __asm__ volatile("" ::: "memory");
}
#endif
