// mu_schedule. It is in assembly since a lane that was off has no registers that C could rely on.
#include "../../runtime/assembly.inc"

// A core's launch, which has a line to itself.
#define KERNEL 0
#define ARGUMENT 4
#define THREADS 8
#define FIRST_THREAD 12  // of warp 0
#define WARP_STEP 16     // from one warp's threads to the next one's
#define LAUNCH_SHIFT 6
#define MOST_CORES_SHIFT 4  // in a cluster
#define MOST_CLUSTERS 16

// Gives the launch's offset in t2, and the cluster in a3.
.macro find_launch
    csrr  a3, MU_CSR_CLUSTER_ID
    csrr  t0, VX_CSR_CORE_ID
    slli  t2, a3, MOST_CORES_SHIFT
    add   t2, t2, t0
    slli  t2, t2, LAUNCH_SHIFT
.endm

function mu_schedule
    addi  sp, sp, -16
    sw    ra, 12(sp)
    mv    a4, a2
    csrr  t1, VX_CSR_NUM_WARPS
    addi  t0, a2, -1
    bgeu  t0, t1, mu_schedule_got_0_or_too_many_warps
    find_launch
    csrr  t1, VX_CSR_NUM_THREADS
    csrr  a5, VX_CSR_NUM_CORES
    sw    a0, launches + KERNEL(t2)
    mul   t0, t0, t1
    sw    a1, launches + ARGUMENT(t2)
    mul   t1, t1, a5
    sw    t0, launches + FIRST_THREAD(t2)
    mul   a2, a2, t1
    sw    t1, launches + WARP_STEP(t2)
    sw    a2, launches + THREADS(t2)
    li    t0, -1
    vx_tmc t0
    jal   t2, __simt_finish_core
    li    t0, __simt_last_barrier
    vx_bar t0, a5
    la    t0, 1f
    vx_wspawn a4, t0
    j     2f

1:  wake_lanes
2:  find_launch
    csrr  t0, VX_CSR_WARP_ID
    lw    t1, launches + WARP_STEP(t2)
    lw    a1, launches + FIRST_THREAD(t2)
    mul   t0, t0, t1
    csrr  t1, VX_CSR_THREAD_ID
    lw    a0, launches + ARGUMENT(t2)
    lw    a2, launches + THREADS(t2)
    lw    t2, launches + KERNEL(t2)
    add   a1, a1, t1
    add   a1, a1, t0
    jalr  t2
    csrr  t0, VX_CSR_WARP_ID
    beqz  t0, 3f
    vx_tmc zero

3:  jal   t2, __simt_finish_core
    li    t0, 1
    vx_tmc t0
    lw    ra, 12(sp)
    addi  sp, sp, 16
    ret
end_function mu_schedule

    .type mu_schedule_got_0_or_too_many_warps, @function
mu_schedule_got_0_or_too_many_warps:
    unimp
end_function mu_schedule_got_0_or_too_many_warps

    .section .bss.__simt_launches, "aw", @nobits
    .balign 1 << LAUNCH_SHIFT
launches:
    .zero MOST_CLUSTERS << (MOST_CORES_SHIFT + LAUNCH_SHIFT)
