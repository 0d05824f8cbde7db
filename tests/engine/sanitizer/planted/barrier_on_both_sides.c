// Each side of a split arrives at the barrier.
#include "planted.h"

KERNEL {
  SIMT_IF(lane % 2)
    tile[t] = 1;
    if (BUG) sync();  // <- divergent-barrier
  SIMT_ELSE
    tile[t] = 2;
    if (BUG) sync();  // <- divergent-barrier
  SIMT_ENDIF
  sync();
}
