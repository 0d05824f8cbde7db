// Every warp adds to one word.
#include "planted.h"

KERNEL {
  clear_flags();
#pragma nounroll
  for (int turn = 0; turn < WARPS; turn++) {
    if (turn == warp) flags[0] += warp + 1;  // <- race
    if (!BUG) sync();
  }
}
