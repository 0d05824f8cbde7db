// What the C++ that simt.lang generates is written against.
#pragma once
#include <simt/encoding.h>

// Without lines of their own, the SDK's functions take that of the Python statement that uses them.
#undef SIMT_INLINE
#define SIMT_INLINE static inline __attribute__((always_inline, nodebug))

#include <assert.h>
#include <simt.h>

#ifdef __SIMT_MUON
#include <simt/lang_core.hpp>
#else
#include <simt/grid_barrier.hpp>
#include <simt/wgmma.hpp>
#endif
#if SIMT_GEMMINI_UNITS
#include <simt/async.hpp>
#endif

// An array at a fixed address, with a sized symbol so that tools can name what an access touches.
#define SIMT_ARRAY_SYMBOL(symbol, address, bytes) \
  asm(".set " #symbol ", " #address "\n.type " #symbol ", @object\n.size " #symbol ", " #bytes)
#define SIMT_ARRAY(type, variable, symbol, address, bytes) \
  SIMT_ARRAY_SYMBOL(symbol, address, bytes);               \
  static type *const variable = (type *)address

// A label at an edge of a block, in the build that the sanitizer reads.
#define SIMT_BLOCK_MARK(edge, blocks, places) asm volatile("simt_" #edge "_" #blocks "_on_" #places "_%=:" ::)

namespace simt {

// Narrow elements, stored as one word.
typedef uint32_t __attribute__((may_alias)) Word;
typedef uint16_t __attribute__((may_alias)) Half;
SIMT_INLINE Word packed(uint32_t low, uint32_t high) { return low | high << 16; }
SIMT_INLINE Word packed(uint8_t a, uint8_t b, uint8_t c, uint8_t d) { return packed(a | b << 8, c | d << 8); }

// Hides where a value came from. Arithmetic on a value that clang knows to be one of two becomes a branch.
SIMT_INLINE int opaque(int value) { return simt_opaque(value); }

// Knowing an address's bits, clang would `or` each constant offset into a register of its own.
template <class T>
SIMT_INLINE T *base(T *address) {
  asm("" : "+r"(address));
  return address;
}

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
  if (__builtin_constant_p(value)) {
#ifndef __SIMT_MUON  // where a constant is one instruction, and is never kept
    asm volatile("fmv.w.x %0, %z1" : "=f"(value) : "rJ"(simt_float_bits(value)));
#endif
  } else {
    asm volatile("" : "+" SIMT_FLOAT_REGISTER(value));
  }
  return value;
}

// Keeps the loads that follow behind the stores before, so that fewer values are held at once.
SIMT_INLINE void next_strip() { asm volatile("" ::: "memory"); }

// clang would fold these by IEEE's rules and C's, where the machine has its own.
SIMT_INLINE float unknown(float value) {
  asm("" : "+" SIMT_FLOAT_REGISTER(value));
  return value;
}
SIMT_INLINE float divide(float a, float b) { return a / unknown(b); }
SIMT_INLINE float root(float x) { return __builtin_sqrtf(unknown(x)); }
SIMT_INLINE float inverse_root(float x) { return 1.0f / root(x); }
SIMT_INLINE float hyperbolic_tangent(float x) { return simt_tanhf(unknown(x)); }
SIMT_INLINE float binary_log(float x) { return simt_log2f(unknown(x)); }
SIMT_INLINE int to_bits(float x) { return simt_float_bits(unknown(x)); }
SIMT_INLINE float from_bits(int bits) { return unknown(simt_bits_float(bits)); }
SIMT_INLINE int truncate(float x) { return int(unknown(x)); }

SIMT_INLINE float fast_exp2(float x) { return simt_keep_nan(x, simt_fast_exp2f(x)); }

SIMT_INLINE int floor_divide(int a, int b) {
  const int quotient = opaque(a) / opaque(b);
  return quotient - (opaque(quotient * b != a) & opaque((a ^ b) < 0));
}

SIMT_INLINE int divide_unsigned(int a, int b) { return simt_opaque(a) / simt_opaque(b); }

#ifndef __SIMT_MUON
template <int PLACES, int L1_BYTES, int L1_WAYS>
SIMT_INLINE void meet_other_places(int place) {
  GridBarrier<PLACES, L1_BYTES, L1_WAYS>::meet(place);
}

// Nothing can invalidate a line, so each core reads others until they have pushed out all that its L1 held.
// The victim moves on with the clock, and a steady pace could spare a way for ever, so their order is shuffled.
template <unsigned LINE_BITS, unsigned CORES, unsigned WARPS>
SIMT_INLINE void evict_all(unsigned thread) {
  constexpr unsigned LINES = 1u << LINE_BITS, IN_CORE = WARPS / CORES * NUM_THREADS;
  alignas(SIMT_L1_LINE_BYTES) static volatile char ballast[LINES][SIMT_L1_LINE_BYTES];
  const unsigned first = thread / (NUM_THREADS * CORES) * NUM_THREADS + thread % NUM_THREADS;
  unsigned sum = 0;
#pragma nounroll
  for (unsigned done = 0; done < LINES; done += IN_CORE) {
    unsigned line = (first + done) * 0x9e3779b1 % LINES;
    line = (line ^ line >> LINE_BITS / 2) * 0x85ebca6b % LINES;
    sum += ballast[line ^ line >> LINE_BITS / 2][0];
  }
  asm volatile("mv %0, %0" : "+r"(sum)::"memory");  // waits for every one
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
#endif

// The coalescer loses one of two halves that lanes store to one word, so odd and even halves take turns.
SIMT_INLINE void store_half(Half *to, uint16_t bits) {
  SIMT_IF(reinterpret_cast<uintptr_t>(to) & 2)
    asm volatile("sh %0, 0(%1)  # high" ::"r"(bits), "r"(to) : "memory");
  SIMT_ELSE
    asm volatile("sh %0, 0(%1)  # low" ::"r"(bits), "r"(to) : "memory");
  SIMT_ENDIF
}

// So do the four bytes of a word.
SIMT_INLINE void store_byte(void *to, int bits) {
#pragma unroll
  for (unsigned turn = 0; turn < 4; turn++) {
    SIMT_IF((reinterpret_cast<uintptr_t>(to) & 3) == turn)
      asm volatile("sb %0, 0(%1)" ::"r"(bits), "r"(to) : "memory");
    SIMT_ENDIF
  }
}

}  // namespace simt
