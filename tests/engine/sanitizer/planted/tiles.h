// For the kernels in which core 0 drives Gemmini, with matrices of one block.
#include <simt/gemmini.h>

#include "planted.h"

enum { SIDE = 16, ELEMENTS = SIDE * SIDE };

#define matrix(number) ((float *)SMEM_BASE + (number) * 1024)
#define input ((const float *)0xa0000000)
#define load(first) simt_gemmini_load(0, input, SIDE, matrix(first), input, SIDE, matrix(first + 1), SIDE, SIDE, SIDE)
#define product(first, result) simt_gemmini_matmul(0, matrix(first), matrix(first + 1), result, SIDE, SIDE, SIDE, 0)
#define store(to) simt_gemmini_store(0, (void *)(to), SIDE, SIDE, SIDE)
#define wait() simt_gemmini_wait(0)

SIMT_INLINE int is_driver(void) {
  if (vx_core_id() != 0) return 0;
  for (int i = 0; i < ELEMENTS; i++) ((volatile float *)input)[i] = i;
  simt_fence();
  simt_gemmini_config_execute(0, 0);
  simt_gemmini_config_load(0, 0, SIDE * sizeof(float));
  simt_gemmini_config_load(0, 1, SIDE * sizeof(float));
  simt_gemmini_config_store(0, SIDE * sizeof(float));
  return 1;
}
