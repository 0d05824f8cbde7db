// The Gemmini commands behind simt.lang's asynchronous operations. One thread calls these, on unit 0.
//
// A piece is what one scratchpad row holds. Load states 0 and 1 keep their strides for the whole kernel, since
// a command that changed one would wait for the running product. None of these overfills the command queue.
#pragma once
#include <simt.h>
#include <simt/gemmini.h>

namespace simt::async {

constexpr unsigned SIDE = SIMT_GEMMINI_DIM, ELEMENT = SIMT_GEMMINI_ELEMENT_BYTES, PIECE = SIDE * ELEMENT;
constexpr unsigned PIECES_IN_REQUEST = PIECE < 64 ? 64 / PIECE : 1;
constexpr unsigned STATION_LOADS = 8, STATION_STORES = 4, SPARE_STATE = 2;

SIMT_INLINE void set_up(uint32_t first_stride_bytes, uint32_t second_stride_bytes) {
  if (vx_core_id() % CORES_PER_CLUSTER != 0) return;
  simt_gemmini_config_load(0, 0, first_stride_bytes);
  simt_gemmini_config_load(0, 1, second_stride_bytes);
  simt_fence();
}

SIMT_INLINE void wait() { simt_gemmini_wait(0); }

// With no more loops than slots, the queue is empty and holds the commands of one more.
SIMT_INLINE void wait_for_queue() {
#if SIMT_GEMMINI_CISC == 3
  simt_gemmini_wait_loops(0, 2);
#else
  wait();
#endif
}

// Fills blocks, `pieces` across. In memory, each row of blocks lies SIDE x `stride` elements after the last.
template <unsigned state>
SIMT_INLINE void load_blocks(const void *from, unsigned stride, void *to, unsigned rows, unsigned pieces) {
  wait_for_queue();
  if (state == 0)
    simt_gemmini_load(0, from, stride, to, nullptr, 0, to, rows, SIDE, pieces * SIDE);
  else
    simt_gemmini_load(0, nullptr, 0, to, from, stride, to, SIDE, pieces * SIDE, rows);
}

// Single commands, for what no loop can move. The queue's length cannot be read, so they go in batches.
template <bool loads>
struct Mover {
  unsigned sent = 0;

  __attribute__((always_inline, nodebug)) Mover(uint32_t stride_bytes) {
    wait();
    if (loads)
      simt_gemmini_config_load(0, SPARE_STATE, stride_bytes);
    else
      simt_gemmini_config_store(0, stride_bytes);
  }

  __attribute__((always_inline, nodebug)) void move(uintptr_t global, uint32_t row, unsigned rows, unsigned pieces) {
    if (sent != 0 && sent % (loads ? STATION_LOADS : STATION_STORES) == 0) wait();
    sent++;
    const unsigned funct = loads ? SIMT_GEMMINI_MVIN3 : SIMT_GEMMINI_MVOUT;
    simt_gemmini_command(0, funct, global, simt_gemmini_block(row, rows, pieces * SIDE));
  }
};

template <bool loads>
SIMT_INLINE void move_blocks(const void *global, uint32_t stride_bytes, void *shared, unsigned rows,
                             unsigned pieces) {
  Mover<loads> mover(stride_bytes);
#pragma nounroll
  for (unsigned y = 0; y < rows; y += SIDE)
#pragma nounroll
    for (unsigned x = 0; x < pieces; x += PIECES_IN_REQUEST)
      mover.move(uintptr_t(global) + y * stride_bytes + x * PIECE,
                 simt_gemmini_row(0, shared) + y * pieces + x * SIDE, simt_min(rows - y, SIDE),
                 simt_min(pieces - x, PIECES_IN_REQUEST));
}

// A command's rows are neighbours in the scratchpad, so each takes the pieces of one row of the tile.
template <bool loads>
SIMT_INLINE void move_rows(const void *global, uint32_t stride_bytes, void *shared, unsigned rows,
                           unsigned pieces, unsigned pitch) {
  Mover<loads> mover(PIECE);
#pragma nounroll
  for (unsigned y = 0; y < rows; y++)
#pragma nounroll
    for (unsigned x = 0; x < pieces; x += SIDE)
      mover.move(uintptr_t(global) + y * stride_bytes + x * PIECE,
                 simt_gemmini_row(0, shared) + y * pitch + x, simt_min(pieces - x, SIDE), 1);
}

// Nothing else would keep it from operands still being loaded, or from sums still being stored.
// All but the start is sent before that wait, so that the array stands idle for less.
template <unsigned m, unsigned n, unsigned k, unsigned transposes, bool stores>
SIMT_INLINE void matmul(const void *a, const void *b, void *c, int accumulates, float scale) {
  wait_for_queue();
  simt_gemmini_loop_bounds(0, m, n, k);
  simt_gemmini_loop_operands(0, a, b, n, k);
  simt_gemmini_config_execute(0, transposes);
  if (stores) simt_gemmini_config_store_scaled(0, 0, simt_float_bits(scale), 0);
  const unsigned stages = SIMT_GEMMINI_COMPUTE | SIMT_GEMMINI_TO_SHARED | stores * SIMT_GEMMINI_STORE;
  const uint32_t c_row = stores ? simt_gemmini_row(0, c) : 0;
  wait();
  simt_gemmini_loop_start(0, stages | transposes | accumulates * SIMT_GEMMINI_ACCUMULATE, c_row);
}

}  // namespace simt::async
