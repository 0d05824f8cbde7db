// Launching a kernel, as one block of threads for each cluster.
#pragma once
#include <simt/encoding.h>
#include <stdint.h>

typedef void (*mu_schedule_callback)(void *arg, uint32_t thread, uint32_t threads_in_block, uint32_t block);

// Every core calls this from main(). Consecutive warps of the block go to the cluster's cores in turn.
// The kernel sees what main() has stored on any of them. The call returns once this core's warps have
// ended and their stores have left its cache, so after a barrier the other cores can read them.
SIMT_EXTERN void mu_schedule(mu_schedule_callback kernel, void *arg, uint32_t warps_per_core);
