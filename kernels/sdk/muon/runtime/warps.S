// The loop over a thread's tasks. In C, every lane would save registers on its own stack, which is slow.
#include "../../runtime/assembly.inc"

// The first members of a Launch.
#define CALLBACK 0
#define ARGUMENT 4

// For all lanes of a warp. Only lane 0 is left on.
.macro run_tasks
    call  __simt_own_work
    mv    s2, a0
    mv    s3, a1
    call  __simt_own_tasks
    mv    s0, a0
    mv    s1, a1
    j     2f
1:  lw    t0, CALLBACK(s2)
    lw    a1, ARGUMENT(s2)
    mv    a0, s0
    add   s0, s0, s3
    jalr  t0
2:  sltu  t0, s0, s1
    li    t1, 1
    vx_pred t0, t1
    bnez  t0, 1b
.endm

// Where spawned warps begin.
function __simt_task_warp
    wake_lanes
    run_tasks
    vx_tmc zero
end_function __simt_task_warp

function __simt_plain_warp
    wake_lanes
    call  __simt_run_function
    vx_tmc zero
end_function __simt_plain_warp

// Warp 0's own share. Its other lanes have had their stacks since start-up.
function __simt_run_tasks_on_all_lanes
    addi  sp, sp, -32
    sw    ra, 28(sp)
    sw    s0, 24(sp)
    sw    s1, 20(sp)
    sw    s2, 16(sp)
    sw    s3, 12(sp)
    li    t0, -1
    vx_tmc t0
    run_tasks
    lw    ra, 28(sp)
    lw    s0, 24(sp)
    lw    s1, 20(sp)
    lw    s2, 16(sp)
    lw    s3, 12(sp)
    addi  sp, sp, 32
    ret
end_function __simt_run_tasks_on_all_lanes
