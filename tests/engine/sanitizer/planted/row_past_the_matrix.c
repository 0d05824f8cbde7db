// The row comes from a signed division, which the compiler makes of shifts of the sign.
#include "planted.h"

int by_two[THREADS / 2][2] = {{1}}, by_eight[THREADS / 8][8] = {{2}}, by_seven[10][7] = {{3}}, after[THREADS] = {4};

KERNEL {
  const int i = simt_opaque(t + 7 * BUG);
  out[t] = by_two[i / 2][0];  // <- out-of-bounds
  out[t] = by_eight[i / 8][i % 8];  // <- out-of-bounds
  out[t] = by_seven[i / 7][i % 7] + after[t];  // <- out-of-bounds
}
