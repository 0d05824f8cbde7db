// The part of <simt/lang.hpp> that only Muon has: write-back caches, and the bf16 units.
#pragma once
#include <mu_schedule.h>
#include <simt/half.h>
#include <simt/publish.h>

// The symbol has the address by which simt's tools know shared memory.
#define SIMT_SHARED_ARRAY(type, variable, symbol, address, bytes, offset) \
  SIMT_ARRAY_SYMBOL(symbol, address, bytes);                              \
  static __shared type *const variable = (__shared type *)offset

namespace simt {

// What lies between these two runs on one core at a time, and each core's stores are written back before the
// next begins. Every warp meets the same number of barriers: some before its turn, and the rest after.
template <unsigned BARRIER, unsigned WARPS> SIMT_INLINE void pass_turns(int count) {
#pragma nounroll
  for (; count > 0; count--) simt_global_barrier(BARRIER, WARPS);
}
template <unsigned BARRIER, unsigned WARPS> SIMT_INLINE void await_turn() {
  pass_turns<BARRIER, WARPS>(vx_core_id());
}
template <unsigned BARRIER, unsigned WARPS> SIMT_INLINE void end_turn() {
  pass_turns<BARRIER, WARPS>(CORES_PER_CLUSTER - vx_core_id());
}

// A barrier between clusters, for one thread of each.
template <int PLACES, int, int> SIMT_INLINE void meet_other_places(int place) {
  struct alignas(SIMT_L1_LINE_BYTES) Flag {
    volatile int arrivals;
  };
  static Flag flags[PLACES];
  const int arrivals = flags[place].arrivals + 1;
  flags[place].arrivals = arrivals;
#pragma nounroll
  for (Flag *flag = flags; flag < flags + PLACES; flag++) {
    do mu_fence();
    while (flag->arrivals < arrivals);
  }
}

// These take and give the bits of bf16 numbers.
#define SIMT_BF16_OPERATION_(name, instruction)                       \
  SIMT_INLINE uint16_t name(uint32_t a, uint32_t b) {                 \
    uint32_t result;                                                  \
    asm(instruction " %0, %1, %2" : "=r"(result) : "r"(a), "r"(b)); \
    return result;                                                    \
  }
SIMT_BF16_OPERATION_(bf16_add, "fadd.h")
SIMT_BF16_OPERATION_(bf16_subtract, "fsub.h")
SIMT_BF16_OPERATION_(bf16_multiply, "fmul.h")

// The unit wraps round below -256, so whatever is below -128 becomes minus infinity.
SIMT_INLINE uint16_t bf16_exp(uint16_t x) {
  uint32_t power;
  asm("fexp.h %0, %1" : "=r"(power) : "r"(x > 0xc300 && x < 0xff80 ? 0xff80u : x));
  return power;
}

SIMT_INLINE uint16_t bf16_of(float x) {
  uint32_t bits;
  asm("fcvt.h.s %0, %1" : "=r"(bits) : "r"(x));
  return bits;
}

}  // namespace simt
