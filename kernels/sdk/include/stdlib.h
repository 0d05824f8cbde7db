// There is no heap, and so no malloc.
#pragma once
#include <simt/encoding.h>
#include <stddef.h>

#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1

// Ends the calling warp, with `status` as its core's verdict.
SIMT_EXTERN __attribute__((noreturn)) void exit(int status);
SIMT_EXTERN __attribute__((noreturn)) void abort(void);

SIMT_INLINE int abs(int value) { return __builtin_abs(value); }
#ifdef __cplusplus
SIMT_INLINE float abs(float value) { return __builtin_fabsf(value); }
#endif
