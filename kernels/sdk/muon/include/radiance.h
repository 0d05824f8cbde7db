// Where a Radiance host puts a kernel's arguments, and where it sees the GPU's memory.
#pragma once
#include <simt/encoding.h>
#include <stdint.h>

#define RAD_DEVICE_ARG_BASE 0x0fff0000ul
#define RAD_HOST_GPU_DRAM_BASE (1ull << 32)
#define RAD_HOST_ARG_BASE (RAD_HOST_GPU_DRAM_BASE + RAD_DEVICE_ARG_BASE)

SIMT_INLINE uint64_t rad_device_to_host_address(uint32_t address) { return RAD_HOST_GPU_DRAM_BASE + address; }
