// Handing global data to another core, whose cache is not coherent with this one's.
#pragma once
#include <simt/control.h>

// Holds the warp until its earlier stores have left its core. Any of its lanes may be off.
SIMT_INLINE void simt_publish(void) { mu_fence(); }

SIMT_INLINE int simt_runs_only_first_(unsigned warps) {
  return (unsigned)vx_active_warps() == ~0u >> (32 - warps);
}

// A barrier after which the warps see each other's stores to global memory too.
// Where it stops all of a core's running warps, one flushes for them all.
SIMT_INLINE void simt_global_barrier(unsigned id, unsigned warps_per_core) {
  if (!simt_runs_only_first_(warps_per_core)) mu_fence();
  vx_barrier(id, warps_per_core);
  if (vx_warp_id() == 0 && simt_runs_only_first_(warps_per_core)) SIMT_CALL_FLUSH_(__simt_flush);
  vx_barrier(id, warps_per_core);
}
