// Every core starts here, with lane 0 of warp 0. The loader has zeroed .bss, so no core clears what
// another has begun to use.
#include "assembly.inc"

function _start
    wake_lanes
    li    t0, 1
    tmc   t0
    la    a0, __simt_constructors
    la    a1, __simt_constructors_end
    beq   a0, a1, 1f
    call  __simt_construct
    li    a1, 0
1:  li    a0, 0
    call  main
    tail  _exit
end_function _start
