// What the C++ that simt.lang generates is written against.
#pragma once
#include <simt/encoding.h>

// Without lines of their own, the SDK's functions take that of the Python statement that uses them.
#undef SIMT_INLINE
#define SIMT_INLINE static inline __attribute__((always_inline, nodebug))

#include <simt.h>

#include <simt/grid_barrier.hpp>
#include <simt/tensor.hpp>
#if SIMT_GEMMINI_UNITS
#include <simt/async.hpp>
#endif

// An array at a fixed address, with a sized symbol so that tools can name what an access touches.
#define SIMT_ARRAY(type, variable, symbol, address, bytes)                                       \
  asm(".set " #symbol ", " #address "\n.type " #symbol ", @object\n.size " #symbol ", " #bytes); \
  static type *const variable = (type *)address

// A label at an edge of a block, in the build that the sanitizer reads.
#define SIMT_BLOCK_MARK(edge, blocks, places) asm volatile("simt_" #edge "_" #blocks "_on_" #places "_%=:" ::)

namespace simt {

// Two 16-bit elements, stored as one word.
typedef uint32_t __attribute__((may_alias)) Pair;
typedef uint16_t __attribute__((may_alias)) Half;

// Hides where a value came from. Arithmetic on a value that clang knows to be one of two becomes a branch.
SIMT_INLINE int opaque(int value) { return simt_opaque(value); }

// `condition` is 0 or 1.
SIMT_INLINE int select(int condition, int a, int b) { return b ^ ((a ^ b) & opaque(-condition)); }
SIMT_INLINE float select(int condition, float a, float b) {
  return simt_bits_float(select(condition, int(simt_float_bits(a)), int(simt_float_bits(b))));
}

// A copy whose uses are worked out afresh. Kept from one tile operation to the next, they would spill.
SIMT_INLINE int fresh(int value) {
  asm volatile("" : "+r"(value));
  return value;
}

SIMT_INLINE float fresh(float value) {
  uint32_t bits = simt_float_bits(value);
  asm volatile("fmv.w.x %0, %z1" : "=f"(value) : "rJ"(bits));
  return value;
}

// clang would fold these by IEEE's rules and C's, where the machine has its own.
SIMT_INLINE float unknown(float value) {
  asm("" : "+f"(value));
  return value;
}
SIMT_INLINE float divide(float a, float b) { return a / unknown(b); }
SIMT_INLINE float root(float x) { return __builtin_sqrtf(unknown(x)); }
SIMT_INLINE float inverse_root(float x) { return 1.0f / root(x); }
SIMT_INLINE int truncate(float x) { return int(unknown(x)); }

SIMT_INLINE float fast_exp2(float x) { return simt_keep_nan(x, simt_fast_exp2f(x)); }

SIMT_INLINE int floor_divide(int a, int b) {
  const int quotient = opaque(a) / opaque(b);
  return quotient - (opaque(quotient * b != a) & opaque((a ^ b) < 0));
}

template <int PLACES, int L1_BYTES, int L1_WAYS>
SIMT_INLINE void meet_other_places(int place) {
  GridBarrier<PLACES, L1_BYTES, L1_WAYS>::meet(place);
}

// For warps of one core, where the hardware's barrier spans the cluster. Each counts its own arrivals.
SIMT_INLINE void barrier_in_core(volatile int *arrivals, int warp, int first, int warps) {
  const int count = arrivals[warp] + 1;
  simt_fence();
  arrivals[warp] = count;
#pragma nounroll
  for (int other = first; other < first + warps; other++) {
    while (arrivals[other] < count) {
    }
  }
  asm volatile("" ::: "memory");
}

// The coalescer loses one of two halves that lanes store to one word, so odd and even halves take turns.
SIMT_INLINE void store_half(Half *to, uint16_t bits) {
  SIMT_IF(reinterpret_cast<uintptr_t>(to) & 2)
    asm volatile("sh %0, 0(%1)  # high" ::"r"(bits), "r"(to) : "memory");
  SIMT_ELSE
    asm volatile("sh %0, 0(%1)  # low" ::"r"(bits), "r"(to) : "memory");
  SIMT_ENDIF
}

}  // namespace simt
