// The HMMA tensor instruction: one warp multiplies two fragments into an accumulator.
// The instruction names no registers, so they are pinned here, where the compiler can see every one.
#pragma once
#include <simt/select.h>

namespace simt {

// Two fp16 values, of an even k and of the next, that one load fetches.
struct alignas(4) HalfPair {
  uint16_t even, odd;
};

template <typename T>
constexpr bool IS_FP32 = __is_same(__remove_cv(T), float);
template <typename T>
constexpr bool IS_FP16 = __is_same(__remove_cv(T), uint16_t) || __is_same(__remove_cv(T), _Float16) ||
                         __is_same(__remove_cv(T), HalfPair);

// An instruction makes an MMA_SIZE x MMA_SIZE tile, from MMA_DEPTH<T> values of k.
constexpr unsigned MMA_SIZE = NUM_THREADS == 32 ? 16 : 8;
template <typename T>
constexpr unsigned MMA_DEPTH = IS_FP16<T> ? 16 : 8;

#ifdef SIMT_TENSOR_HMMA
constexpr bool HAS_HMMA = NUM_THREADS == 8 || NUM_THREADS == 32;
#else
constexpr bool HAS_HMMA = false;
#endif

#ifdef SIMT_TENSOR_FP16
constexpr bool TENSOR_IS_FP16 = true;
#else
constexpr bool TENSOR_IS_FP16 = false;
#endif

// One lane's share of an operand or of an accumulator. The instruction does not say which type it means, so
// the fragment does: with FP16, each register holds the bits of a HalfPair.
template <bool FP16>
struct FragmentOf {
  float reg[8];
};
using Fragment = FragmentOf<false>;
using HalfFragment = FragmentOf<true>;

// Made on the spot. clang would keep one 0.0f for all of a loop's trips, and spill it around each mma.
SIMT_INLINE Fragment zero_fragment() {
  Fragment fragment;
#pragma unroll
  for (float &reg : fragment.reg) asm volatile("fmv.w.x %0, zero" : "=f"(reg));
  return fragment;
}

// The row of A, and the column of B, that a lane holds.
SIMT_INLINE unsigned a_row(unsigned lane) {
  return NUM_THREADS == 32 ? (lane & 3) + 2 * (lane & 4) + (lane >> 2 & 4) : lane;
}
SIMT_INLINE unsigned b_column(unsigned lane) {
  return NUM_THREADS == 32 ? (lane & 3) + (lane & 8) + (lane >> 2 & 4) : lane;
}

// Where register j of a lane's accumulator lies in the tile.
SIMT_INLINE unsigned accumulator_row(unsigned lane, unsigned j) { return (a_row(lane) & ~2u) + (j & 2); }
SIMT_INLINE unsigned accumulator_column(unsigned lane, unsigned j) {
  return (b_column(lane) & ~5u) + (j & 5);
}

// Reads a lane's values of k, which start at `first` and lie STRIDE elements apart.
template <unsigned STRIDE, typename T>
SIMT_INLINE FragmentOf<IS_FP16<T>> load_fragment(const T *first) {
  static_assert(IS_FP32<T> || IS_FP16<T>,
                "tensor operands are float, or fp16 as uint16_t, _Float16 or HalfPair");
  typedef float __attribute__((may_alias)) Word;
  typedef uint16_t __attribute__((may_alias)) Half;
  FragmentOf<IS_FP16<T>> fragment;
#pragma unroll
  for (unsigned i = 0; i < 8; i++) {
    if constexpr (sizeof(T) == 4 || STRIDE == 1) {
      fragment.reg[i] = reinterpret_cast<const Word *>(first)[i * STRIDE];
    } else {
      const Half *pair = reinterpret_cast<const Half *>(first) + 2 * i * STRIDE;
      fragment.reg[i] = simt_bits_float(pair[0] | uint32_t(pair[STRIDE]) << 16);
    }
  }
  return fragment;
}

#define SIMT_PIN(x, r0, r1, r2, r3, r4, r5, r6, r7)                                                 \
  register float x##0 asm(#r0) = x.reg[0], x##1 asm(#r1) = x.reg[1], x##2 asm(#r2) = x.reg[2],      \
                      x##3 asm(#r3) = x.reg[3], x##4 asm(#r4) = x.reg[4], x##5 asm(#r5) = x.reg[5], \
                      x##6 asm(#r6) = x.reg[6], x##7 asm(#r7) = x.reg[7]
#define SIMT_OPERANDS(how, x) \
  how(x##0), how(x##1), how(x##2), how(x##3), how(x##4), how(x##5), how(x##6), how(x##7)

// c += a b. There are two accumulator sets, 0 and 1: keep each accumulator in one, and it is never moved.
// All lanes must be active.
template <int SET, bool FP16 = false>
SIMT_INLINE void mma(Fragment &c, const FragmentOf<FP16> &a, const FragmentOf<FP16> &b) {
  static_assert(SET == 0 || SET == 1, "there are two accumulator sets");
  static_assert(HAS_HMMA || SET < 0, "this needs a machine with HMMA tensor cores, and 8 or 32 lanes");
  static_assert(FP16 || !TENSOR_IS_FP16,
                "fp32 operands need fp32 tensor cores, as with --config virgo-flash");
  static_assert(TENSOR_IS_FP16 || !FP16,
                "fp16 operands need fp16 tensor cores, as with --config virgo-fp16");
  SIMT_PIN(a, f0, f1, f2, f3, f4, f5, f6, f7);
  SIMT_PIN(b, f8, f9, f10, f11, f12, f13, f14, f15);
  if constexpr (SET == 0) {
    SIMT_PIN(c, f16, f17, f18, f19, f20, f21, f22, f23);
    asm volatile(".insn r 0x7b, 0, 0, x0, x0, x0"
                 : SIMT_OPERANDS("+f", c)
                 : SIMT_OPERANDS("f", a), SIMT_OPERANDS("f", b));
    c = {{c0, c1, c2, c3, c4, c5, c6, c7}};
  } else {
    SIMT_PIN(c, f24, f25, f26, f27, f28, f29, f30, f31);
    asm volatile(".insn r 0x7b, 0, 0, x1, x0, x0"
                 : SIMT_OPERANDS("+f", c)
                 : SIMT_OPERANDS("f", a), SIMT_OPERANDS("f", b));
    c = {{c0, c1, c2, c3, c4, c5, c6, c7}};
  }
}

#undef SIMT_PIN
#undef SIMT_OPERANDS

}  // namespace simt
