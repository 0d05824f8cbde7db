// Muon's shape, shared memory and bf16, under the names that Radiance's kernels use.
// <vx_intrinsics.h> brings mu_fence, mu_fence_smem and mu_barrier.
#pragma once
#include <shared_mem.h>
#include <stdint.h>
#include <vx_intrinsics.h>

#define MU_NUM_THREADS NUM_THREADS
#define MU_NUM_WARPS __SIMT_NUM_WARPS
#define MU_NUM_MAX_WARPS __SIMT_NUM_WARPS
#define MU_NUM_CORES CORES_PER_CLUSTER
#define MU_NUM_CLUSTERS NUM_CLUSTERS
#define MU_SMEM_SIZE_BYTES SMEM_SIZE
#define CACHE_LINE_BYTES SIMT_L1_LINE_BYTES

// The warps and the threads of a block, given mu_schedule's last argument.
#define MU_BLOCK_NUM_WARPS(warps_per_core) ((warps_per_core) * MU_NUM_CORES)
#define MU_BLOCK_SIZE(warps_per_core) ((warps_per_core) * MU_NUM_CORES * MU_NUM_THREADS)
#define MU_DOUBLE_BLOCK_SIZE(warps_per_core) (2 * MU_BLOCK_SIZE(warps_per_core))

#define LABEL(name) __asm__ volatile(#name ":" ::: "memory")

SIMT_INLINE int mu_num_threads(void) { return vx_num_threads(); }

// Shared memory by address. These are never merged or dropped, so they suit devices too.
SIMT_INLINE uint16_t load16_shared(uint32_t address) { return *(volatile __shared uint16_t *)address; }
SIMT_INLINE uint32_t load32_shared(uint32_t address) { return *(volatile __shared uint32_t *)address; }
SIMT_INLINE void store_shared(uint32_t base, uint32_t offset, uint32_t word) {
  __asm__ volatile("" ::: "memory");
  *(volatile __shared uint32_t *)(base + offset) = word;
  __asm__ volatile("" ::: "memory");
}
SIMT_INLINE void store64_shared(uint32_t base, uint32_t offset, uint64_t words) {
  store_shared(base, offset, (uint32_t)words);
  store_shared(base, offset + 4, (uint32_t)(words >> 32));
}
SIMT_INLINE void store_shared_from_global(uint32_t to, uint32_t from) {
  typedef uint32_t __attribute__((may_alias)) Word;
  store_shared(to, 0, *(const volatile Word *)from);
}

// On Muon, _Float16 is bf16.
#define ONE_BF16_BITS ((uint16_t)0x3f80)
#define NEG_INF_BF16_BITS ((uint16_t)0xff80)

typedef struct bf16x2 {
  _Float16 lo, hi;
} bf16x2;

SIMT_INLINE _Float16 as_bf16(uint16_t bits) { return __builtin_bit_cast(_Float16, bits); }
SIMT_INLINE bf16x2 unpack_bf16x2(uint32_t word) {
  const bf16x2 pair = {as_bf16((uint16_t)word), as_bf16((uint16_t)(word >> 16))};
  return pair;
}
// Store bf16 to global memory in such pairs: of two lanes that each store half a word, one is lost.
SIMT_INLINE uint32_t pack_bf16x2(_Float16 low, _Float16 high) {
  return (uint32_t)__builtin_bit_cast(uint16_t, high) << 16 | __builtin_bit_cast(uint16_t, low);
}

// e^x and e^-x, by the exponential unit. A finite exponent below -256 wraps round.
SIMT_INLINE _Float16 mu_fexp(_Float16 x) {
  _Float16 power;
  __asm__ volatile("fexp.h %0, %1" : "=r"(power) : "r"(x));
  return power;
}
SIMT_INLINE _Float16 mu_fnexp(_Float16 x) {
  _Float16 power;
  __asm__ volatile("fnexp.h %0, %1" : "=r"(power) : "r"(x));
  return power;
}

#ifdef __cplusplus
#include <type_traits>

// For a shared address that is kept in an ordinary pointer.
template <class Element> SIMT_INLINE auto load16_shared(const Element *address) {
  return __builtin_bit_cast(std::remove_cv_t<Element>, load16_shared((uint32_t)address));
}
#endif
