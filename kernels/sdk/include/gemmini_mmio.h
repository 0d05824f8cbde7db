// Where the cluster's shared memory ends and its devices begin.
#pragma once
#include <simt/encoding.h>

#define SMEM_ADDR_END (SMEM_BASE + SMEM_SIZE)
#define PRINT_BUF ((char *)SMEM_ADDR_END)
