#include <simt/encoding.h>

// Turns on all the warp's lanes and gives each its stack.
.macro wake_lanes
#ifndef __SIMT_MUON  // where a warp starts with all of them on
    li    t0, -1
    tmc   t0
#endif
    csrr  t0, VX_CSR_MHARTID
    li    t1, SIMT_STACK_STRIDE
    li    sp, SIMT_STACK_TOP
    mul   t1, t0, t1
    sub   sp, sp, t1
#ifdef __SIMT_MUON
    andi  t0, t0, 15
    li    t1, __SIMT_STACK_SKEW
    mul   t1, t0, t1
    sub   sp, sp, t1
#endif
.endm

.macro function name
    .section .text.\name, "ax"
    .globl \name
    .type \name, @function
\name:
.endm

.macro end_function name
    .size \name, . - \name
.endm
