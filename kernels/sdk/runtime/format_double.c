// %f, %e and %g, correctly rounded, from the number's exact decimal expansion.
#include "format.h"

enum { LIMB = 10000, MAX_LIMBS = 200 };  // a double has at most 767 significant digits
static const uint16_t POWERS_OF_TEN[] = {1, 10, 100, 1000};

// The integer in `limbs`, least significant first, divided by 10^scale.
typedef struct {
  int count, scale;
  uint16_t limbs[MAX_LIMBS];
} Decimal;

// Multiplies by `factor` and adds `carry`, from limb `first` up.
static void multiply_add(Decimal *number, int first, uint32_t factor, uint32_t carry) {
  for (int i = first; i < number->count || carry; i++) {
    if (i == number->count) number->limbs[number->count++] = 0;
    carry += number->limbs[i] * factor;
    number->limbs[i] = carry % LIMB;
    carry /= LIMB;
  }
}

static void expand(Decimal *number, uint64_t mantissa, int exponent) {
  number->count = number->scale = 0;
  if (!mantissa) return;
  while (!(mantissa & 1)) mantissa >>= 1, exponent++;
  for (int shift = 48; shift >= 0; shift -= 16) multiply_add(number, 0, 1 << 16, mantissa >> shift & 0xffff);
  if (exponent < 0) number->scale = -exponent;  // 2^-n = 5^n / 10^n
  for (; exponent >= 16; exponent -= 16) multiply_add(number, 0, 1 << 16, 0);
  for (; exponent > 0; exponent--) multiply_add(number, 0, 2, 0);
  for (; exponent <= -7; exponent += 7) multiply_add(number, 0, 78125, 0);
  for (; exponent < 0; exponent++) multiply_add(number, 0, 5, 0);
}

// The digit that counts 10^place.
static int digit(const Decimal *number, int place) {
  const int index = place + number->scale;
  if (index < 0 || index >= 4 * number->count) return 0;
  return number->limbs[index / 4] / POWERS_OF_TEN[index % 4] % 10;
}

static int leading_place(const Decimal *number) {
  if (!number->count) return 0;
  int place = 4 * number->count - number->scale;
  while (!digit(number, place)) place--;
  return place;
}

// Rounds to nearest-even at `place`. The digits below it mean nothing afterwards.
static void round_at(Decimal *number, int place) {
  const int next = digit(number, place - 1), index = place + number->scale;
  bool up = next > 5 || (next == 5 && digit(number, place) % 2);
  for (int lower = place - 2; next == 5 && lower >= -number->scale; lower--) up |= digit(number, lower) != 0;
  if (up) multiply_add(number, index / 4, 1, POWERS_OF_TEN[index % 4]);
}

static void format_finite(Sink *sink, Spec spec, const char *sign, Decimal *number) {
  const char style = spec.conversion | 0x20;
  int decimals = spec.precision < 0 ? 6 : spec.precision;
  if (style == 'g' && decimals > 0) decimals--;
  round_at(number, style == 'f' ? -decimals : leading_place(number) - decimals);
  const int leading = leading_place(number);
  const bool scientific = style == 'e' || (style == 'g' && (leading < -4 || leading > decimals));
  const int unit = scientific ? leading : 0, top = leading > unit ? leading : unit;
  if (style == 'g' && !scientific) decimals -= leading;
  while (style == 'g' && !spec.alternate && decimals > 0 && !digit(number, unit - decimals)) decimals--;

  const bool point = decimals > 0 || spec.alternate;
  const int exponent_length = !scientific ? 0 : unit <= -100 || unit >= 100 ? 5 : 4;
  const int after = __simt_open_field(sink, &spec, sign, top - unit + 1 + point + decimals + exponent_length);
  for (int place = top; place >= unit - decimals; place--) {
    put(sink, '0' + digit(number, place));
    if (place == unit && point) put(sink, '.');
  }
  if (scientific) {
    put(sink, spec.conversion == style ? 'e' : 'E');
    __simt_format_integer(sink, (Spec){.positive_sign = '+', .precision = 2}, __builtin_abs(unit), unit < 0,
                          10);
  }
  repeat(sink, ' ', after);
}

void __simt_format_double(Sink *sink, Spec spec, uint64_t bits) {
  const char sign[2] = {bits >> 63 ? '-' : spec.positive_sign};
  const int biased = bits >> 52 & 0x7ff;
  const uint64_t fraction = bits & ((1ull << 52) - 1);
  if (biased == 0x7ff) {
    spec.zeros = false;
    const int after = __simt_open_field(sink, &spec, sign, 3);
    for (const char *c = fraction ? "NAN" : "INF"; *c; c++) put(sink, *c | (spec.conversion & 0x20));
    return repeat(sink, ' ', after);
  }
  Decimal number;
  expand(&number, biased ? fraction | 1ull << 52 : fraction, (biased ? biased : 1) - 1075);
  format_finite(sink, spec, sign, &number);
}
