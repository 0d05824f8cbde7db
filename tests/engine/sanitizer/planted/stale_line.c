// A core reads a word again after another core has changed it.
#include "planted.h"

KERNEL {
  volatile int *buffer = BUG ? scratch : tile;
  const int other = (t + LANES) % THREADS;
  buffer[t] = 1;
  sync();
  out[t] = buffer[other];  // <- stale
  sync();
  buffer[t] = 2;  // <- stale
  sync();
  out[t] = buffer[other];  // <- stale
}
