// Lanes may pass different pointers and lengths to all of these.
#pragma once
#include <simt/encoding.h>
#include <stddef.h>

SIMT_EXTERN void *memcpy(void *to, const void *from, size_t size);
SIMT_EXTERN void *memmove(void *to, const void *from, size_t size);
SIMT_EXTERN void *memset(void *to, int byte, size_t size);
SIMT_EXTERN int memcmp(const void *a, const void *b, size_t size);
SIMT_EXTERN size_t strlen(const char *text);
SIMT_EXTERN char *strcpy(char *to, const char *from);
SIMT_EXTERN int strcmp(const char *a, const char *b);
SIMT_EXTERN int strncmp(const char *a, const char *b, size_t size);

#if defined(__SIMT_MUON) && !defined(SIMT_DEFINES_STRING_FUNCTIONS)
// The compiler would store fewer than 4 bytes in line, and Muon loses those that lanes put in one word
// together. The library's functions have lanes take turns. A whole variable is left to the compiler.
#define SIMT_GUARD_SHORT_STORES(name, Source)                                              \
  SIMT_EXTERN void *__simt_##name(void *to, Source source, size_t size);                   \
  SIMT_EXTERN inline __attribute__((always_inline, gnu_inline, nodebug))                   \
  void *name(void *to, Source source, size_t size) {                                       \
    if (__builtin_constant_p(size) && (size >= 4 || __builtin_object_size(to, 0) == size)) \
      return __builtin_##name(to, source, size);                                           \
    return __simt_##name(to, source, size);                                                \
  }
SIMT_GUARD_SHORT_STORES(memcpy, const void *)
SIMT_GUARD_SHORT_STORES(memmove, const void *)
SIMT_GUARD_SHORT_STORES(memset, int)
#undef SIMT_GUARD_SHORT_STORES
#endif
