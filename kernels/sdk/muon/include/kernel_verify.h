// For a program that checks its own results.
#pragma once
#include <stdint.h>
#include <vx_intrinsics.h>

SIMT_INLINE uint32_t mu_hart_id(void) { return vx_hart_id(); }

// Gives a verdict and ends the warp. 0 is a pass, and 2 n + 1 stands for n errors.
SIMT_INLINE void mu_tohost(uint32_t verdict) {
  mu_fence();
  __asm__ volatile("tohost %0" ::"r"(verdict) : "memory");
}

SIMT_INLINE float mu_fabsf(float x) { return __builtin_fabsf(x); }
SIMT_INLINE int mu_close(float value, float expected, float relative, float absolute) {
  return mu_fabsf(value - expected) <= absolute + relative * mu_fabsf(expected);
}

// Ends main() on every core. The first thread of the machine gives the count of mismatches as the verdict.
SIMT_INLINE void mu_verify_f32(const float *values, const float *expected, uint32_t count, float relative,
                               float absolute) {
  if (mu_hart_id() == 0) {
    uint32_t matches = 0;
    for (uint32_t i = 0; i < count; i++) matches += mu_close(values[i], expected[i], relative, absolute);
    mu_tohost(matches == count ? 0 : 2 * (count - matches) + 1);
  }
  mu_fence();
  vx_tmc_zero();
}
