#include <simt/control.h>
#include <simt/select.h>
#include <string.h>

#include "runtime.h"

typedef uint32_t __attribute__((may_alias)) Word;

#ifdef __SIMT_MUON
// Of lanes that store bytes to one word together, only the lowest would get through.
#define WHILE_STORING_BYTES(condition, ...) \
  if (condition) {                          \
    SIMT_SERIAL                             \
      while (condition) __VA_ARGS__;        \
    SIMT_ENDSERIAL                          \
  }
#else
#define WHILE_STORING_BYTES(condition, ...) SIMT_WHILE(condition) __VA_ARGS__;
#endif

// How many of `size` bytes can go as whole words, given the OR of the addresses.
SIMT_INLINE size_t word_part(uintptr_t addresses, size_t size) {
  return vx_cmov(addresses & 3, 0, size & ~3u);
}

SIMT_INLINE void copy_upwards(char *to, const char *from, size_t size) {
  const size_t words = word_part((uintptr_t)to | (uintptr_t)from, size);
  size_t i = 0;
  SIMT_WHILE(i < words) {
    *(Word *)(to + i) = *(const Word *)(from + i);
    i += 4;
  }
  WHILE_STORING_BYTES(i < size, to[i] = from[i], i++)
}

REPLACEABLE void *memcpy(void *to, const void *from, size_t size) {
  copy_upwards(to, from, size);
  return to;
}

REPLACEABLE void *memmove(void *to, const void *from, size_t size) {
  SIMT_IF((uintptr_t)to - (uintptr_t)from >= size)
    copy_upwards(to, from, size);
  SIMT_ELSE
    WHILE_STORING_BYTES(size != 0, size--, ((char *)to)[size] = ((const char *)from)[size])
  SIMT_ENDIF
  return to;
}

REPLACEABLE void *memset(void *to, int byte, size_t size) {
  const size_t words = word_part((uintptr_t)to, size);
  size_t i = 0;
  SIMT_WHILE(i < words) {
    *(Word *)((char *)to + i) = (uint8_t)byte * 0x01010101u;
    i += 4;
  }
  WHILE_STORING_BYTES(i < size, ((char *)to)[i++] = byte)
  return to;
}

SIMT_INLINE int compare(const uint8_t *a, const uint8_t *b, size_t size, unsigned past_nul) {
  int difference = 0;
  SIMT_WHILE(size != 0) {
    difference = *a - *b;
    size = vx_cmov(difference, 0, vx_cmov(*a | past_nul, size - 1, 0));
    a++, b++;
  }
  return difference;
}

REPLACEABLE int memcmp(const void *a, const void *b, size_t size) { return compare(a, b, size, 1); }
REPLACEABLE int strncmp(const char *a, const char *b, size_t size) {
  return compare((const uint8_t *)a, (const uint8_t *)b, size, 0);
}
REPLACEABLE int strcmp(const char *a, const char *b) { return strncmp(a, b, SIZE_MAX); }

REPLACEABLE size_t strlen(const char *text) {
  size_t length = 0;
  SIMT_WHILE(text[length] != 0) length++;
  return length;
}

REPLACEABLE char *strcpy(char *to, const char *from) { return memcpy(to, from, strlen(from) + 1); }
