// The part of <vx_intrinsics.h> in which Muon differs from Vortex: splits, fences and barriers.
#pragma once
#include <shared_mem.h>

SIMT_INLINE int mu_cluster_id(void) { return csr_read(MU_CSR_CLUSTER_ID); }

// Parts the lanes by `*taken`, which is 0 or 1. Muon's join needs no token.
SIMT_INLINE unsigned simt_split(unsigned *taken) {
  __asm__ volatile("vx_split %0" : "+r"(*taken)::"memory");
  return 0;
}
SIMT_INLINE void vx_join(unsigned token) { __asm__ volatile("vx_join" ::: "memory"); }

// Holds the warp until its core's accesses to shared memory are complete.
SIMT_INLINE void mu_fence_smem(void) { __asm__ volatile("fence.s" ::: "memory"); }

// The same, and until the warp's global accesses are complete as far as the warps of its own core can tell.
// A load follows all earlier stores, and an instruction that overwrites its result waits for it.
SIMT_INLINE void simt_await_accesses(void) {
  unsigned loaded;
  __asm__ volatile("lw %0, __simt_ballast(zero)\nli %0, 0\nfence.s" : "=r"(loaded)::"memory");
}

// runtime/flush.S has these routines, which cost the caller no stack.
#define SIMT_CALL_FLUSH_(routine) __asm__ volatile("jal t2, " #routine ::: "t0", "t1", "t2", "a7", "memory")

// Writes the warp's earlier stores out of its core's cache, and drops the copies that are there.
// Unlike the instruction `fence`, it skips no line, and other warps may do anything meanwhile.
SIMT_INLINE void mu_fence(void) { SIMT_CALL_FLUSH_(__simt_fence); }
SIMT_INLINE void vx_fence(void) { mu_fence(); }

// The bare instruction, which waits for no access. It counts `warps` over the whole cluster.
SIMT_INLINE void simt_bare_barrier(unsigned id, unsigned warps) {
  __asm__ volatile("vx_bar %z0, %z1" ::"rJ"(id), "rJ"(warps) : "memory");
}

// A barrier for `warps` warps of the cluster, after which they see each other's stores to shared memory.
SIMT_INLINE void mu_barrier(unsigned id, unsigned warps) {
  mu_fence_smem();
  simt_bare_barrier(id, warps);
}

// As on Vortex: bare, and for this many warps of each core.
SIMT_INLINE void vx_barrier(unsigned id, unsigned warps_per_core) {
#ifdef CORES_PER_CLUSTER
  simt_bare_barrier(id, warps_per_core * CORES_PER_CLUSTER);
#else
  simt_bare_barrier(id, warps_per_core * vx_num_cores());
#endif
}
