// Addresses, CSR numbers and instruction spellings, for C, C++ and assembly alike.
#pragma once

// simt defines each __SIMT_ name, from the address map of the machine that it builds for.
#define SMEM_BASE __SIMT_SHARED_BASE
#define SIMT_STACK_TOP __SIMT_STACK_TOP
#define SIMT_STACK_STRIDE __SIMT_STACK_STRIDE
#define SIMT_CONSOLE_SLOTS __SIMT_CONSOLE_SLOTS
#define SIMT_ARGS_BASE __SIMT_ARGS_BASE

#define VX_CSR_THREAD_ID 0xcc0
#define VX_CSR_WARP_ID 0xcc1
#define VX_CSR_CORE_ID 0xcc2
#define VX_CSR_WARP_MASK 0xcc3
#define VX_CSR_THREAD_MASK 0xcc4
#define VX_CSR_NUM_THREADS 0xfc0
#define VX_CSR_NUM_WARPS 0xfc1
#define VX_CSR_NUM_CORES 0xfc2
#define VX_CSR_MHARTID 0xf14
#define VX_CSR_MCYCLE 0xb00
#define VX_CSR_MINSTRET 0xb02

#define RISCV_CUSTOM0 0x0b
#define RISCV_CUSTOM1 0x2b
#define RISCV_CUSTOM2 0x5b
#define RISCV_CUSTOM3 0x7b

#ifdef __SIMT_MUON
#define MU_CSR_CLUSTER_ID 0xcd0
// Radiance's kernels often define this name themselves, as the warps that they launch.
#if defined(__SIMT_NUM_WARPS) && !defined(NUM_WARPS)
#define NUM_WARPS __SIMT_NUM_WARPS
#endif
#define SIMT_FLOAT_REGISTER "r"
#else
#define SIMT_FLOAT_REGISTER "f"
#endif

#if defined(__ASSEMBLER__) && !defined(__SIMT_MUON)
.macro tmc mask;             .insn r RISCV_CUSTOM0, 0, 0, x0, \mask, x0;          .endm
.macro wspawn count, target; .insn r RISCV_CUSTOM0, 1, 0, x0, \count, \target;    .endm
.macro split token, taken;   .insn r RISCV_CUSTOM0, 2, 0, \token, \taken, x0;     .endm
.macro join token;           .insn r RISCV_CUSTOM0, 3, 0, x0, \token, x0;         .endm
.macro bar id, count;        .insn r RISCV_CUSTOM0, 4, 0, x0, \id, \count;        .endm
.macro pred keep, restore;   .insn r RISCV_CUSTOM0, 5, 0, x0, \keep, \restore;    .endm
#elif !defined(__ASSEMBLER__)
#define SIMT_INLINE static inline __attribute__((always_inline))
#ifdef __cplusplus
#define SIMT_EXTERN extern "C"
#else
#define SIMT_EXTERN extern
#endif
#endif
