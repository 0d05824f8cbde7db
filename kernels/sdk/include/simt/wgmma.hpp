// The Hopper-style tensor instruction: one warp multiplies two blocks of shared memory, in the background.
#pragma once
#include <simt/tensor.hpp>

namespace simt {

// An instruction makes a WGMMA_SIZE x WGMMA_SIZE tile, from WGMMA_DEPTH values of k.
constexpr unsigned WGMMA_SIZE = 16, WGMMA_DEPTH = 32;

#ifdef SIMT_TENSOR_WGMMA
constexpr bool HAS_WGMMA = NUM_THREADS == 8;
#else
constexpr bool HAS_WGMMA = false;
#endif

// Where an operand keeps A(mn, k), or B(k, mn), in elements.
SIMT_INLINE unsigned wgmma_index(unsigned mn, unsigned k) { return (k / 8 * WGMMA_SIZE + mn) * 8 + k % 8; }

// One lane's share of the tile. It fills the float registers.
struct WgmmaAccumulator {
  float reg[32];
};

SIMT_INLINE WgmmaAccumulator zero_wgmma_accumulator() {
  WgmmaAccumulator c;
#pragma unroll
  for (float &reg : c.reg) asm volatile("fmv.w.x %0, zero" : "=f"(reg));
  return c;
}

// Where register j of a lane's accumulator lies in the tile.
SIMT_INLINE unsigned wgmma_row(unsigned lane, unsigned j) { return 2 * (j & 6) + (lane & 3); }
SIMT_INLINE unsigned wgmma_column(unsigned lane, unsigned j) {
  return 4 * (j >> 3) + 2 * (j & 1) + (lane >> 2);
}

// clang-format off
#define SIMT_EACH_FLOAT(f)                                                                          \
  f(0) f(1) f(2) f(3) f(4) f(5) f(6) f(7) f(8) f(9) f(10) f(11) f(12) f(13) f(14) f(15) f(16) f(17) \
  f(18) f(19) f(20) f(21) f(22) f(23) f(24) f(25) f(26) f(27) f(28) f(29) f(30) f(31)
// clang-format on
#define SIMT_PIN(j) register float c##j asm("f" #j) = c.reg[j];
#define SIMT_OPERAND(j) , "+f"(c##j)
#define SIMT_UNPIN(j) c.reg[j] = c##j;
#define SIMT_WITHOUT_FIRST(first, ...) __VA_ARGS__
#define SIMT_LIST(...) SIMT_WITHOUT_FIRST(__VA_ARGS__)
#define SIMT_ON_ACCUMULATOR(instruction, ...)                                                    \
  SIMT_EACH_FLOAT(SIMT_PIN)                                                                      \
  asm volatile(instruction : SIMT_LIST(SIMT_EACH_FLOAT(SIMT_OPERAND)) : __VA_ARGS__ : "memory"); \
  SIMT_EACH_FLOAT(SIMT_UNPIN)

// Starts c += a b, for operands at 32-byte boundaries in shared memory. Lane 0 gives the addresses.
// Until wgmma_wait, use no float and call no function: either would make the compiler move c.
template <typename T>
SIMT_INLINE void wgmma(WgmmaAccumulator &c, const T *a, const T *b) {
  static_assert(HAS_WGMMA || sizeof(T) == 0, "this needs wgmma and 8 lanes, as with --config virgo-hopper");
  static_assert(IS_FP16<T>, "wgmma's operands are fp16, as uint16_t or _Float16");
  SIMT_ON_ACCUMULATOR(".insn r 0x7b, 0, 0, x0, %[a], %[b]", [a] "r"(a), [b] "r"(b))
}

// Holds the warp until c has every product that it started, and their operands may be overwritten.
template <typename Unused = void>
SIMT_INLINE void wgmma_wait(WgmmaAccumulator &c) {
  static_assert(HAS_WGMMA || !__is_void(Unused),
                "this needs wgmma and 8 lanes, as with --config virgo-hopper");
  SIMT_ON_ACCUMULATOR(".insn r 0x7b, 1, 0, x0, x0, x0")
}

#undef SIMT_EACH_FLOAT
#undef SIMT_PIN
#undef SIMT_OPERAND
#undef SIMT_UNPIN
#undef SIMT_WITHOUT_FIRST
#undef SIMT_LIST
#undef SIMT_ON_ACCUMULATOR

}  // namespace simt
