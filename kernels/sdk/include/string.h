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
