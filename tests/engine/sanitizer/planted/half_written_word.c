// Only the low half of each word was written.
#include "planted.h"

KERNEL {
  volatile short *halves = (volatile short *)&tile[t];
  halves[0] = t;
  if (!BUG) halves[1] = 0;
  out[t] = tile[t];  // <- uninitialized
}
