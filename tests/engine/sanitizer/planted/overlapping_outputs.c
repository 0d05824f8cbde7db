// Warps store to the same words of global memory, which is harmless if the values agree.
#include "planted.h"

KERNEL {
  out[lane] = BUG ? t : lane + 1;  // <- race
  scratch[t] = out[lane];          // <- race
}
