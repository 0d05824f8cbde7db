// Control flow that is valid when lanes disagree, synchronisation, and marks for the profile.
#pragma once
#include <vx_intrinsics.h>

// On Muon the compiler counts the entries of the divergence stack, so it is left to do the splitting.
#if defined(__SIMT_MUON) && defined(__SIMT_RECONVERGE)
SIMT_INLINE unsigned simt_open_if_(unsigned *taken) {
  __asm__ volatile("" : "+r"(*taken)::"memory");
  return 0;
}
#define SIMT_CLOSE_IF_(token) (void)(token)
#else
#define simt_open_if_ simt_split
#define SIMT_CLOSE_IF_ vx_join
#endif

// SIMT_IF(lane < n) ... SIMT_ELSE ... SIMT_ENDIF. Nothing may return, break or continue out of it.
// The empty statements keep clang from making the arms a select, whose branch could land after the join.
#define SIMT_IF(condition)                                    \
  {                                                           \
    unsigned simt_taken_ = !!(condition);                     \
    const unsigned simt_token_ = simt_open_if_(&simt_taken_); \
    if (simt_taken_) {                                        \
      __asm__ volatile("# then");
#define SIMT_ELSE \
  }               \
  else {          \
    __asm__ volatile("# else");
#define SIMT_ENDIF             \
  }                            \
  SIMT_CLOSE_IF_(simt_token_); \
  }

// Parks the lanes whose `more` is 0. When none is left, turns on those of `entered` and returns 0.
SIMT_INLINE unsigned simt_any_left(unsigned more, unsigned entered) {
  __asm__ volatile(".insn r 0x0b, 5, 0, x0, %0, %1" : "+r"(more) : "r"(entered) : "memory");
  return more;
}

// A loop that each lane leaves in its own time. Nothing may return or break out of it.
// The test is written once, so that a parked lane wakes at the very instruction where it stopped.
#define SIMT_WHILE(condition) \
  for (const unsigned simt_entered_ = vx_thread_mask(); simt_any_left(!!(condition), simt_entered_);)

// Runs what lies between the two in one active lane at a time, lowest first, so it may branch freely.
#define SIMT_SERIAL                                                                                \
  for (int simt_turn_ = 0, simt_lane_ = vx_thread_id(), simt_lanes_ = simt_lanes_to_last_active(); \
       simt_turn_ < simt_lanes_; simt_turn_++)                                                     \
    SIMT_IF(simt_turn_ == simt_lane_)
#define SIMT_ENDSERIAL SIMT_ENDIF

SIMT_INLINE int simt_lanes_to_last_active(void) { return 32 - __builtin_clz(vx_thread_mask()); }

// Holds the warp until every earlier access of its core has been answered, so that its lanes can read what
// each other wrote. A fence alone lets the warp run on; a CSR read waits for all that the warp has in flight.
SIMT_INLINE void simt_fence(void) {
#ifdef __SIMT_MUON
  mu_fence_smem();  // a warp's global accesses keep their order by themselves
#else
  vx_fence();
  (void)vx_thread_id();
#endif
}

// A barrier after which the warps see each other's stores to shared memory.
SIMT_INLINE void simt_barrier(unsigned id, unsigned warps_per_core) {
  simt_fence();
  vx_barrier(id, warps_per_core);
}

// A run's marked cycles go from the first begin marker to the last end marker.
SIMT_INLINE void simt_mark_begin(void) { __asm__ volatile("slti x0, x1, -1047" ::: "memory"); }
SIMT_INLINE void simt_mark_end(void) { __asm__ volatile("slti x0, x1, -499" ::: "memory"); }

// exit(0), to end a program's last task. A return would reload the saved registers from every lane's stack,
// and a call would put one more there.
SIMT_INLINE __attribute__((noreturn)) void simt_end_warp(void) {
  __asm__ volatile("li a0, 0\ntail _exit" ::: "memory");
  __builtin_unreachable();
}

// Labels that name the code between them as a stage. They cost no instruction.
#define SIMT_STAGE_START(name) __asm__ volatile(#name "_start_%=:" ::: "memory")
#define SIMT_STAGE_END(name) __asm__ volatile(#name "_end_%=:" ::: "memory")
