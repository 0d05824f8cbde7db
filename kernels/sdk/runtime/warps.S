// Changes of the thread mask around C code. A lane that was off has no registers that C could rely on.
#include "assembly.inc"

// Where spawned warps begin.
function __simt_task_warp
    wake_lanes
    call  __simt_run_tasks
    tmc   zero
end_function __simt_task_warp

function __simt_plain_warp
    wake_lanes
    li    t0, 1
    tmc   t0
    call  __simt_run_function
    tmc   zero
end_function __simt_plain_warp

// Warp 0's own share. Its other lanes have had their stacks since start-up.
function __simt_run_tasks_on_all_lanes
    addi  sp, sp, -16
    sw    ra, 12(sp)
    li    t0, -1
    tmc   t0
    call  __simt_run_tasks
    li    t0, 1
    tmc   t0
    lw    ra, 12(sp)
    addi  sp, sp, 16
    ret
end_function __simt_run_tasks_on_all_lanes
