// Every core starts here, with all lanes of warp 0. The loader has zeroed .bss.
#include "../../runtime/assembly.inc"

    .section .init, "ax"
    .globl _start
    .type _start, @function
_start:
    // The other warps get their stacks now, for a program that spawns them with the bare instruction.
    lw    t0, __mu_num_warps(zero)
    bnez  t0, 1f
    csrr  t0, VX_CSR_NUM_WARPS
1:  la    t1, 2f
    vx_wspawn t0, t1
2:  wake_lanes
    csrr  t0, VX_CSR_WARP_ID
    seqz  t1, t0
    vx_tmc t1  // only lane 0 of warp 0 goes on
3:  csrr  t0, VX_CSR_WARP_MASK
    bne   t0, t1, 3b
    la    a0, __init_array_start
    la    a1, __init_array_end
    beq   a0, a1, 4f
    call  __simt_construct
4:  li    a0, 0
    li    a1, 0
    call  main
    tail  _exit
end_function _start

    .section .rodata.__mu_num_warps, "a"
    .balign 4
    .weak __mu_num_warps
    .type __mu_num_warps, @object
__mu_num_warps:
    .word 0  // all
    .size __mu_num_warps, 4
