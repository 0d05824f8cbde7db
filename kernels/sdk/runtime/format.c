#include "format.h"

int __simt_open_field(Sink *sink, const Spec *spec, const char *prefix, int length) {
  int padding = spec->width - length;
  for (const char *c = prefix; *c; c++) padding--;
  if (!spec->left && !spec->zeros) repeat(sink, ' ', padding);
  while (*prefix) put(sink, *prefix++);
  if (!spec->left && spec->zeros) repeat(sink, '0', padding);
  return spec->left ? padding : 0;
}

void __simt_format_integer(Sink *sink, Spec spec, uint64_t magnitude, bool negative, unsigned base) {
  char digits[64], prefix[3] = {negative ? '-' : spec.positive_sign};
  if (base == 16 && spec.alternate && magnitude) prefix[0] = '0', prefix[1] = spec.conversion;
  int count = 0;
  while (magnitude) {
    const uint64_t rest = magnitude >> 32 ? magnitude / base : (uint32_t)magnitude / base;
    const unsigned digit = magnitude - rest * base;
    digits[count++] = digit < 10 ? '0' + digit : (spec.conversion == 'X' ? 'A' : 'a') + digit - 10;
    magnitude = rest;
  }
  int length = spec.precision < 0 ? 1 : spec.precision;
  if (length <= count) length = count + (base == 8 && spec.alternate);
  spec.zeros &= spec.precision < 0;
  const int after = __simt_open_field(sink, &spec, prefix, length);
  repeat(sink, '0', length - count);
  while (count) put(sink, digits[--count]);
  repeat(sink, ' ', after);
}

static void format_text(Sink *sink, Spec spec, const char *text, int length) {
  spec.zeros = false;
  const int after = __simt_open_field(sink, &spec, "", length);
  while (length--) put(sink, *text++);
  repeat(sink, ' ', after);
}

static int read_number(const char **format, va_list *arguments) {
  if (**format == '*') return ++*format, va_arg(*arguments, int);
  int number = 0;
  while (**format >= '0' && **format <= '9') number = 10 * number + *(*format)++ - '0';
  return number;
}

// Reads the flags, the width and the precision.
static Spec read_spec(const char **format, va_list *arguments) {
  Spec spec = {.precision = -1};
  for (;; ++*format) {
    if (**format == '-') spec.left = true;
    else if (**format == '0') spec.zeros = true;
    else if (**format == '#') spec.alternate = true;
    else if (**format == '+') spec.positive_sign = '+';
    else if (**format == ' ') spec.positive_sign = spec.positive_sign ? spec.positive_sign : ' ';
    else break;
  }
  spec.width = read_number(format, arguments);
  if (spec.width < 0) spec.left = true, spec.width = -spec.width;
  if (**format == '.') ++*format, spec.precision = read_number(format, arguments);
  return spec;
}

// Reads a length modifier, as the number of bits in an integer argument.
static int read_bits(const char **format) {
  int bits = 32;
  for (int longs = 0;; ++*format) {
    if (**format == 'h') bits /= 2;
    else if (**format == 'j' || (**format == 'l' && longs++)) bits = 64;
    else if (**format != 'l' && **format != 'z' && **format != 't') return bits;
  }
}

static void format_argument(Sink *sink, Spec spec, int bits, va_list *arguments) {
  switch (spec.conversion) {
    case 'd':
    case 'i': {
      const int64_t value = bits == 64
                                ? va_arg(*arguments, int64_t)
                                : (int32_t)(va_arg(*arguments, uint32_t) << (32 - bits)) >> (32 - bits);
      return __simt_format_integer(sink, spec, value < 0 ? -(uint64_t)value : value, value < 0, 10);
    }
    case 'p':
      spec.conversion = 'x', spec.alternate = true;
      __attribute__((fallthrough));
    case 'u':
    case 'o':
    case 'x':
    case 'X': {
      const uint64_t value = bits == 64 ? va_arg(*arguments, uint64_t)
                                        : va_arg(*arguments, uint32_t) << (32 - bits) >> (32 - bits);
      spec.positive_sign = 0;
      return __simt_format_integer(sink, spec, value, false,
                                   spec.conversion == 'u'   ? 10
                                   : spec.conversion == 'o' ? 8
                                                            : 16);
    }
    case 'f':
    case 'F':
    case 'e':
    case 'E':
    case 'g':
    case 'G':
      return __simt_format_double(sink, spec, va_arg(*arguments, uint64_t));
    case 'c': {
      const char character = va_arg(*arguments, int);
      return format_text(sink, spec, &character, 1);
    }
    case 's': {
      const char *text = va_arg(*arguments, const char *);
      if (!text) text = "(null)";
      int length = 0;
      while (length != spec.precision && text[length]) length++;
      return format_text(sink, spec, text, length);
    }
    default:
      put(sink, '%');
      if (spec.conversion != '%') put(sink, spec.conversion);
  }
}

void __simt_format(Sink *sink, const char *format, va_list arguments) {
  for (; *format; format++) {
    if (*format != '%') {
      put(sink, *format);
      continue;
    }
    format++;
    Spec spec = read_spec(&format, &arguments);
    const int bits = read_bits(&format);
    if (!(spec.conversion = *format)) return;
    format_argument(sink, spec, bits, &arguments);
  }
}
