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

// fence.s waits for a cycle in which no warp of the core has a shared access under way, and a busy group
// leaves none. A load follows its own warp's accesses alone, and what overwrites its result waits for it.
SIMT_INLINE void barrier_beside_others(const __shared int *idle_word, unsigned id, unsigned warps_per_core) {
  unsigned loaded;
  asm volatile("lw.shared %0, %1(zero)\nli %0, 0" : "=r"(loaded) : "i"(uint32_t(idle_word)) : "memory");
  vx_barrier(id, warps_per_core);
}

// Between two polls. Even if all groups poll in turn, that leaves a gap in which a fence.s can end.
template <unsigned GROUPS> SIMT_INLINE void pause() {
#pragma unroll
  for (unsigned i = 0; i < GROUPS; i++) asm volatile("csrr zero, %0" ::"i"(VX_CSR_WARP_ID));
}

// These take and give the bits of bf16 numbers.
#define SIMT_BF16_OPERATION_(name, instruction)                       \
  SIMT_INLINE uint16_t name(uint16_t a, uint16_t b) {                 \
    uint32_t result;                                                  \
    asm(instruction " %0, %1, %2" : "=r"(result) : "r"(a), "r"(b)); \
    return result;                                                    \
  }
SIMT_BF16_OPERATION_(bf16_add, "fadd.h")
SIMT_BF16_OPERATION_(bf16_subtract, "fsub.h")
SIMT_BF16_OPERATION_(bf16_multiply, "fmul.h")
SIMT_BF16_OPERATION_(bf16_maximum, "fmax.h")
SIMT_BF16_OPERATION_(bf16_minimum, "fmin.h")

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
