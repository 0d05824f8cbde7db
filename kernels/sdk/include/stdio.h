// Formatted output, to the console or to a buffer. Active lanes take turns, lowest first.
#pragma once
#include <simt/encoding.h>
#include <stdarg.h>
#include <stddef.h>

#define EOF (-1)

SIMT_EXTERN int putchar(int character);
#if defined(__SIMT_MUON) && defined(__cplusplus)
// Some of Radiance's kernels have a puts of another type, which a template gives way to.
SIMT_EXTERN int simt_puts_(const char *text) __asm__("puts");
template <class = void> int puts(const char *text) { return simt_puts_(text); }
#else
SIMT_EXTERN int puts(const char *text);
#endif
SIMT_EXTERN int printf(const char *format, ...);
SIMT_EXTERN int vprintf(const char *format, va_list arguments);
SIMT_EXTERN int sprintf(char *buffer, const char *format, ...);
SIMT_EXTERN int snprintf(char *buffer, size_t size, const char *format, ...);
SIMT_EXTERN int vsnprintf(char *buffer, size_t size, const char *format, va_list arguments);
