// A barrier between clusters, which share nothing but global memory behind L1s that are not coherent.
#pragma once
#include <simt/control.h>

namespace simt {

template <int PLACES, int L1_BYTES, int L1_WAYS>
struct GridBarrier {
  struct alignas(64) Flag {
    volatile int arrivals;
  };
  static inline Flag flags[PLACES];
  alignas(64) static inline volatile char ballast[2 * L1_BYTES];

  // For one thread of each place, once every warp of it has published its stores.
  static inline __attribute__((always_inline, nodebug)) void meet(int place) {
    constexpr unsigned WAY_BYTES = L1_BYTES / L1_WAYS;
    const int arrivals = flags[place].arrivals + 1;
    flags[place].arrivals = arrivals;
#pragma nounroll
    for (Flag *flag = flags; flag < flags + PLACES; flag++) {
      // Nothing can invalidate a line, so a flag is seen to change only once others have filled its set.
      volatile char *same_set = ballast + (uintptr_t(flag) - uintptr_t(ballast)) % WAY_BYTES;
      while (flag->arrivals < arrivals) {
        int sum = 0;  // unused, a load could go to x0, which the hardware takes for a store
#pragma unroll
        for (int way = 0; way < 2 * L1_WAYS; way++) sum += same_set[way * WAY_BYTES];
        asm volatile("" ::"r"(sum));
      }
    }
  }
};

}  // namespace simt
