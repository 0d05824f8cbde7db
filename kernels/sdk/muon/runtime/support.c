// What the compiler calls by itself. One unit, since each costs a first build some time.
#define SIMT_DEFINES_STRING_FUNCTIONS
#include "../../runtime/convert.c"
#include "../../runtime/int64.c"
#include "../../runtime/objects.c"
#include "../../runtime/string.c"

// For <string.h>: under these names, the compiler cannot put the stores in line.
void *__simt_memcpy(void *to, const void *from, size_t size) __attribute__((alias("memcpy")));
void *__simt_memmove(void *to, const void *from, size_t size) __attribute__((alias("memmove")));
void *__simt_memset(void *to, int byte, size_t size) __attribute__((alias("memset")));
