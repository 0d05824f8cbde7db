#include <assert.h>
#include <stdlib.h>
#include <vx_print.h>

#include "format.h"
#include "runtime.h"

extern volatile char __simt_console[];

static Sink console(void) {
  return (Sink){.console = __simt_console + (unsigned)vx_hart_id() % SIMT_CONSOLE_SLOTS};
}

// Lanes take turns even for one character: bytes that they store to one word together would be lost.
static int print_in_turn(Sink *sink, const char *format, va_list arguments) {
  SIMT_SERIAL
    __simt_format(sink, format, arguments);
    if (sink->capacity) sink->buffer[sink->count < sink->capacity ? sink->count : sink->capacity - 1] = 0;
  SIMT_ENDSERIAL
  return sink->count;
}

#define WITH_ARGUMENTS(call)   \
  va_list arguments;           \
  va_start(arguments, format); \
  const int count = call;      \
  va_end(arguments);           \
  return count

int vx_vprintf(const char *format, va_list arguments) {
  Sink sink = console();
  return print_in_turn(&sink, format, arguments);
}
int vx_printf(const char *format, ...) { WITH_ARGUMENTS(vx_vprintf(format, arguments)); }
void vx_putchar(int character) { vx_printf("%c", character); }
void vx_putfloat(float value, int precision) { vx_printf("%.*f", precision, value); }

void vx_putint(int value, int base) {
  Sink sink = console();
  SIMT_SERIAL
    const unsigned magnitude = value < 0 ? -(unsigned)value : value;
    __simt_format_integer(&sink, (Spec){.precision = -1}, magnitude, value < 0, base < 2 ? 10 : base);
  SIMT_ENDSERIAL
}

REPLACEABLE int vprintf(const char *format, va_list arguments) { return vx_vprintf(format, arguments); }
REPLACEABLE int printf(const char *format, ...) { WITH_ARGUMENTS(vx_vprintf(format, arguments)); }
REPLACEABLE int puts(const char *text) { return vx_printf("%s\n", text); }
REPLACEABLE int putchar(int character) {
  vx_putchar(character);
  return (unsigned char)character;
}

REPLACEABLE int vsnprintf(char *buffer, size_t size, const char *format, va_list arguments) {
  Sink sink = {.buffer = buffer, .capacity = size};
  return print_in_turn(&sink, format, arguments);
}
REPLACEABLE int snprintf(char *buffer, size_t size, const char *format, ...) {
  WITH_ARGUMENTS(vsnprintf(buffer, size, format, arguments));
}
REPLACEABLE int sprintf(char *buffer, const char *format, ...) {
  WITH_ARGUMENTS(vsnprintf(buffer, SIZE_MAX, format, arguments));
}

void __simt_assert_failed(const char *condition, const char *file, int line) {
  const unsigned failing = vx_thread_mask();
  vx_tmc(failing & -failing);
  vx_printf("%s:%d: assertion failed: %s\n", file, line, condition);
  simt_fence();
#ifdef __SIMT_MUON
  // No frame here keeps the return address, by which simt names the assert's line.
  __asm__ volatile("mv ra, %0\n tail abort" : : "r"(__builtin_return_address(0)));
  __builtin_unreachable();
#else
  abort();
#endif
}
