// Emptying a core's data cache, and ending. `fence` skips dirty lines, and jams if another warp uses global
// memory meanwhile. Loading as many other lines as the cache holds does neither.
#include "../../runtime/assembly.inc"

#define MISS_ENTRIES 4  // a load of more lines than this is refused and retried, which is slower
#define LARGEST_CACHE 0x10000

// These three return to t2, and change only t0, t1 and a7, in the lanes that are on.
function __simt_fence
    csrr  t0, VX_CSR_WARP_MASK
    addi  t1, t0, -1
    and   t0, t0, t1
    beqz  t0, __simt_flush
    fence.s
    j     1f

// For warp 0, to wait until the other warps have ended. A barrier would not do: a kernel may end one by itself.
    .globl __simt_finish_core
__simt_finish_core:
    li    t1, 1
    j     4f
3:  lw    t0, __simt_ballast(zero)  // only slows the loop, most of all when the others are busy
4:  csrr  t0, VX_CSR_WARP_MASK
    bne   t0, t1, 3b

// For a warp whose core has no other that is running.
    .globl __simt_flush
__simt_flush:
    fence  // waits for the other warps' accesses too
1:  li    a7, __simt_line_bytes
    li    t0, __simt_cache_bytes
    neg   t0, t0
    csrr  t1, VX_CSR_THREAD_MASK
    xori  t1, t1, -1
    andi  t1, t1, (1 << MISS_ENTRIES) - 1
    bnez  t1, 2f  // too few lanes to take a line each
    csrr  t1, VX_CSR_THREAD_ID
    andi  t1, t1, MISS_ENTRIES - 1
    mul   t1, t1, a7
    add   t0, t0, t1
    slli  a7, a7, 2
2:  lw    t1, __simt_ballast + LARGEST_CACHE(t0)
    add   t0, t0, a7
    bltz  t0, 2b
    li    t1, 0  // what overwrites a loaded word waits for it
    jr    t2
end_function __simt_fence

// Ends the calling warp. Success gives no verdict, which would speak for cores that are still at work.
function _exit
    snez  t1, a0
    csrr  t0, VX_CSR_THREAD_MASK
    vx_pred t1, t0  // leaves the lanes that fail, if any do
    bnez  t1, 3f
    csrr  t0, VX_CSR_WARP_ID
    bnez  t0, 2f
    li    t1, (1 << MISS_ENTRIES) - 1
    vx_tmc t1
    jal   t2, __simt_finish_core  // warp 0 stays to write out what the others store
2:  vx_tmc zero
3:  jal   t2, __simt_fence
    slli  a0, a0, 1
    ori   a0, a0, 1
    tohost a0
end_function _exit

    .weak exit
    .type exit, @function
    .set exit, _exit

    .section .text.abort, "ax"
    .weak abort
    .type abort, @function
abort:
    jal   t2, __simt_fence
    li    a0, 2 * 134 + 1  // the status of an aborted process
    tohost a0  // here, not in _exit, so that simt can tell the two apart
end_function abort

// Nothing writes it, so no copy of it is ever dirty or stale.
    .section .bss.__simt_ballast, "aw", @nobits
    .balign 256
    .globl __simt_ballast
    .type __simt_ballast, @object
__simt_ballast:
    .zero LARGEST_CACHE
    .size __simt_ballast, LARGEST_CACHE
