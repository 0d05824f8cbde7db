// libc++'s <algorithm> names this type of the C library. Nothing here has multibyte text.
#pragma once

typedef struct {
  int unused;
} mbstate_t;
