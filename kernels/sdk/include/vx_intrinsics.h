// The SIMT instructions and CSRs, under their Vortex names.
#pragma once
#include <simt/encoding.h>

// The mnemonics of Vortex's own assembler, which `simt disasm` prints too, for .S files and inline assembly.
// Muon's assembler has them built in.
#if defined(__ASSEMBLER__) && !defined(__SIMT_MUON)
.macro vx_tmc operands:vararg; tmc \operands; .endm
.macro vx_wspawn operands:vararg; wspawn \operands; .endm
.macro vx_split operands:vararg; split \operands; .endm
.macro vx_join operands:vararg; join \operands; .endm
.macro vx_bar operands:vararg; bar \operands; .endm
.macro vx_pred operands:vararg; pred \operands; .endm
#elif !defined(__SIMT_MUON)
__asm__(".macro vx_tmc mask; .insn r 0x0b, 0, 0, x0, \\mask, x0; .endm\n"
        ".macro vx_wspawn count, target; .insn r 0x0b, 1, 0, x0, \\count, \\target; .endm\n"
        ".macro vx_split token, taken; .insn r 0x0b, 2, 0, \\token, \\taken, x0; .endm\n"
        ".macro vx_join token; .insn r 0x0b, 3, 0, x0, \\token, x0; .endm\n"
        ".macro vx_bar id, count; .insn r 0x0b, 4, 0, x0, \\id, \\count; .endm\n"
        ".macro vx_pred keep, restore; .insn r 0x0b, 5, 0, x0, \\keep, \\restore; .endm\n");
#endif

#ifndef __ASSEMBLER__
#define __UNIFORM__

#define SIMT_CSR_UPDATE(op, csr, value)                                                            \
  ({                                                                                               \
    unsigned old_;                                                                                 \
    __asm__ volatile(op " %0, %1, %2" : "=r"(old_) : "i"(csr), "r"((unsigned)(value)) : "memory"); \
    old_;                                                                                          \
  })
#define csr_read(csr)                                          \
  ({                                                           \
    unsigned value_;                                           \
    __asm__ volatile("csrr %0, %1" : "=r"(value_) : "i"(csr)); \
    value_;                                                    \
  })
#define csr_swap(csr, value) SIMT_CSR_UPDATE("csrrw", csr, value)
#define csr_read_set(csr, value) SIMT_CSR_UPDATE("csrrs", csr, value)
#define csr_read_clear(csr, value) SIMT_CSR_UPDATE("csrrc", csr, value)
#define csr_write(csr, value) ((void)csr_swap(csr, value))
#define csr_set(csr, value) ((void)csr_read_set(csr, value))
#define csr_clear(csr, value) ((void)csr_read_clear(csr, value))

// All are volatile, the constant ones too: a lane that vx_tmc has just turned on has not read them yet.
SIMT_INLINE int vx_thread_id(void) { return csr_read(VX_CSR_THREAD_ID); }
SIMT_INLINE int vx_warp_id(void) { return csr_read(VX_CSR_WARP_ID); }
SIMT_INLINE int vx_core_id(void) { return csr_read(VX_CSR_CORE_ID); }
SIMT_INLINE int vx_hart_id(void) { return csr_read(VX_CSR_MHARTID); }
SIMT_INLINE int vx_thread_mask(void) { return csr_read(VX_CSR_THREAD_MASK); }
SIMT_INLINE int vx_active_warps(void) { return csr_read(VX_CSR_WARP_MASK); }
SIMT_INLINE int vx_num_threads(void) { return csr_read(VX_CSR_NUM_THREADS); }
SIMT_INLINE int vx_num_warps(void) { return csr_read(VX_CSR_NUM_WARPS); }
SIMT_INLINE int vx_num_cores(void) { return csr_read(VX_CSR_NUM_CORES); }

SIMT_INLINE void vx_tmc(unsigned mask) {
  __asm__ volatile(".insn r 0x0b, 0, 0, x0, %z0, x0" ::"rJ"(mask) : "memory");
}
SIMT_INLINE void vx_tmc_zero(void) { vx_tmc(0); }
SIMT_INLINE void vx_tmc_one(void) {
  // The 1 is made on the spot: lanes that were off may lack a constant that the compiler loaded earlier.
  unsigned one;
  __asm__ volatile("li %0, 1\n.insn r 0x0b, 0, 0, x0, %0, x0" : "=r"(one)::"memory");
}

// Keeps the lanes whose `keep` is not 0; if there are none, turns on those of `restore`.
SIMT_INLINE void vx_pred(unsigned keep, unsigned restore) {
  __asm__ volatile(".insn r 0x0b, 5, 0, x0, %0, %1" ::"r"((unsigned)(keep != 0)), "r"(restore) : "memory");
}

#ifdef __SIMT_MUON
#include <simt/muon.h>
#else
// Parts the lanes by `*taken`, which is 0 or 1, and returns the token for vx_join. The hardware's own token
// is wrong in the low lanes when a split parts the two halves of a warp, so this one compares thread masks.
SIMT_INLINE unsigned simt_split(unsigned *taken) {
  unsigned before, token;
  __asm__ volatile("csrr %0, %3\n.insn r 0x0b, 2, 0, x0, %2, x0\ncsrr %1, %3\nsltu %1, %1, %0"
                   : "=&r"(before), "=&r"(token), "+r"(*taken)
                   : "i"(VX_CSR_THREAD_MASK)
                   : "memory");
  return token;
}
SIMT_INLINE void vx_join(unsigned token) {
  __asm__ volatile(".insn r 0x0b, 3, 0, x0, %0, x0" ::"r"(token) : "memory");
}

// The bare instructions. Neither holds the warp until its stores have landed: see simt_barrier.
SIMT_INLINE void vx_fence(void) { __asm__ volatile("fence" ::: "memory"); }
SIMT_INLINE void vx_barrier(unsigned id, unsigned warps_per_core) {
  __asm__ volatile(".insn r 0x0b, 4, 0, x0, %z0, %z1" ::"rJ"(id), "rJ"(warps_per_core) : "memory");
}
#endif

SIMT_INLINE unsigned vx_split(unsigned predicate) {
  unsigned taken = predicate != 0;
  return simt_split(&taken);
}

// Starts warps 1 to count - 1 in `function`, with stacks for all their lanes. Lane 0 is on, or on Muon all are.
typedef void (*vx_wspawn_pfn)(void);
SIMT_EXTERN void vx_wspawn(unsigned count, vx_wspawn_pfn function);

// condition ? if_true : if_false, in each lane and without a branch.
SIMT_INLINE unsigned vx_cmov(unsigned condition, unsigned if_true, unsigned if_false) {
  unsigned mask = -(unsigned)(condition != 0);
  __asm__("" : "+r"(mask));  // or clang sees the select, and makes it a branch
  return if_false ^ ((if_true ^ if_false) & mask);
}
#endif
