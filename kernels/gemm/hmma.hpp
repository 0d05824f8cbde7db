// A warp's 16 x 8 piece of the block's tile, made with HMMA.
//
// Shared tiles are stored as [mn / 8][k / 2][mn % 8] pairs, so each lane reads its own sub-bank. The piece is
// computed transposed, B as the left operand: each of its stores then touches two rows of C and not four.
#pragma once
#include <simt/tensor.hpp>

#include "block.hpp"

namespace hmma {
using namespace block;
using simt::HalfPair;

constexpr unsigned PIECES_ACROSS = N / LANES, GROUP_PAIRS = LANES * K / 2;

struct Piece {
  unsigned row, column, lane;
  simt::Fragment upper, lower;

  explicit Piece(unsigned thread)
      : row(thread / LANES / PIECES_ACROSS * 2 * LANES),
        column(thread / LANES % PIECES_ACROSS * LANES),
        lane(thread % LANES) {}

  __attribute__((always_inline)) void clear() {
    upper = simt::zero_fragment();
    lower = simt::zero_fragment();
  }

  __attribute__((always_inline)) void multiply(unsigned buffer) {
    SIMT_STAGE_START(multiply);
    const HalfPair *a = (const HalfPair *)shared_a(buffer) + row * (K / 2) + lane;
    const HalfPair *b = (const HalfPair *)shared_b(buffer) + column * (K / 2) + lane;
    const HalfPair *below = (const HalfPair *)simt_opaque((uintptr_t)(a + GROUP_PAIRS));
#pragma unroll
    for (unsigned first = 0; first < GROUP_PAIRS; first += 8 * LANES) {
      const simt::HalfFragment columns = simt::load_fragment<LANES>(b + first);
      simt::mma<0>(upper, columns, simt::load_fragment<LANES>(a + first));
      simt::mma<1>(lower, columns, simt::load_fragment<LANES>(below + first));
    }
    SIMT_STAGE_END(multiply);
  }

  __attribute__((always_inline)) void store(unsigned tile) {
    SIMT_STAGE_START(store_c);
    const auto offset = [](unsigned lane, unsigned j) {
      return simt::accumulator_column(lane, j) * SIZE + simt::accumulator_row(lane, j);
    };
    float *corner = global_c(tile) + row * SIZE + column + offset(lane, 0);
#pragma unroll
    for (unsigned j = 0; j < 8; j++) corner[offset(0, j)] = upper.reg[j];
#pragma unroll
    for (unsigned j = 0; j < 8; j++) corner[offset(0, j) + LANES * SIZE] = lower.reg[j];
    SIMT_STAGE_END(store_c);
  }
};

}  // namespace hmma
