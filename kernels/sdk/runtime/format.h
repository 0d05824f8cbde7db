// The parts of printf. All of them run with one lane active, so they may branch freely.
#pragma once
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Characters go to the console if there is one, else to the first `capacity` places of the buffer.
typedef struct {
  volatile char *console;
  char *buffer;
  size_t capacity, count;
} Sink;

typedef struct {
  bool left, zeros, alternate;
  char positive_sign, conversion;
  int width, precision;  // precision is negative if none was given
} Spec;

static inline void put(Sink *sink, char character) {
  if (sink->console) *sink->console = character;
  else if (sink->count < sink->capacity) sink->buffer[sink->count] = character;
  sink->count++;
}

static inline void repeat(Sink *sink, char character, int count) {
  while (count-- > 0) put(sink, character);
}

// Writes what precedes a field's `length` characters, and returns how many spaces must follow them.
int __simt_open_field(Sink *sink, const Spec *spec, const char *prefix, int length);
void __simt_format_integer(Sink *sink, Spec spec, uint64_t magnitude, bool negative, unsigned base);
void __simt_format_double(Sink *sink, Spec spec, uint64_t bits);
void __simt_format(Sink *sink, const char *format, va_list arguments);
