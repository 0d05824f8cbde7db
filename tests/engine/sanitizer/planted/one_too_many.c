// A loop's last trip is past the end.
#include "planted.h"

volatile int sums[40] = {1}, neighbour[40] = {2};

int main(void) {
  if (vx_core_id() != 0) return 0;
  const int count = simt_opaque(40) + BUG;
  for (int i = 0; i < count; i++) sums[i] = i;  // <- out-of-bounds
  for (int i = 0; i < 40; i++) neighbour[i] = i;
  return 0;
}
