// Where the MX matrix unit lies in the shared address space.
#pragma once
#include <include/gemmini.h>

#define GEMMINI_CTRL SIMT_MX_REGISTERS
#define GEMMINI_INST_OFFSET 0
#define GEMMINI_RS1_OFFSET 16
#define GEMMINI_RS2_OFFSET 24
#define GEMMINI_READY_ADDR (GEMMINI_CTRL + 8)
#define GEMMINI_BUSY_ADDR (GEMMINI_CTRL + 32)
#define GEMMINI_OCCUPANCY_ADDR (GEMMINI_CTRL + 40)

// The fp6 tables of B, A and C: 64 each, of 12 bytes.
#define GEMMINI_LUT0_ADDR (GEMMINI_CTRL + 128)
#define GEMMINI_LUT1_ADDR (GEMMINI_LUT0_ADDR + 64 * 12)
#define GEMMINI_LUT2_ADDR (GEMMINI_LUT1_ADDR + 64 * 12)

// A and B each have two buffers of scales.
#define GEMMINI_SF_MEM_B 0x88000
#define GEMMINI_SF_MEM_A 0x8a000
#define GEMMINI_SF_MEM_BUFFER_OFFSET 2048

// The requantizer's window.
#define GEMMINI_REQUANT 0x40000

#define gemmini_arg_to_u64(value) ((uint64_t)(value))
