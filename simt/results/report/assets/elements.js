// A tile's elements, and their text. Two values that differ never have the same text.

const ARRAY_TYPES = {
  float32: Float32Array, float64: Float64Array, int64: BigInt64Array, uint64: BigUint64Array,
  uint8: Uint8Array, uint16: Uint16Array, uint32: Uint32Array,
};

function decode(text, Type) {
  const letters = atob(text);
  return new Type(new Uint8Array(letters.length).map((_, at) => letters.charCodeAt(at)).buffer);
}

const rounded = (value, digits) => String(Number(value.toPrecision(digits)));
const brief = (value) => (value && (Math.abs(value) < 1e-3 || Math.abs(value) >= 1e6) ? value.toExponential(1) : rounded(value, 3));

/** The shortest text that reads back as this fp32 value. */
function singleText(value) {
  let digits = 1;
  while (digits < 9 && Math.fround(rounded(value, digits)) !== value) digits++;
  return rounded(value, digits);
}

/** One side of a comparison. `exact` holds 64-bit integers as BigInts, which `numbers` can only round. */
function elementsOf({ type, bytes, isInteger, bits }) {
  const exact = decode(bytes, ARRAY_TYPES[type]), patterns = bits && decode(bits, Uint8Array);
  function valueText(value) {
    if (Object.is(value, -0)) return "-0";
    return type === "float32" && !isInteger ? singleText(value) : String(value);
  }
  function patternText(cell) {
    const size = patterns.length / exact.length, own = [...patterns.subarray(cell * size, (cell + 1) * size)];
    return ` (0x${own.reverse().map((byte) => byte.toString(16).padStart(2, "0")).join("")})`;
  }
  const text = (cell) => valueText(exact[cell]) + (patterns ? patternText(cell) : "");
  return { exact, isInteger, numbers: Float64Array.from(exact, Number), text };
}

/** A BigInt if a side is of an integer type and both values are whole. */
function differenceAt(got, expected, cell) {
  const sides = [got, expected];
  if (sides.some((side) => side.isInteger) && sides.every((side) => Number.isInteger(side.numbers[cell]))) {
    return BigInt(got.exact[cell]) - BigInt(expected.exact[cell]);
  }
  return Object.is(got.numbers[cell], expected.numbers[cell]) ? 0 : got.numbers[cell] - expected.numbers[cell];
}

const differenceText = (difference) => (typeof difference === "bigint" ? String(difference) : brief(difference));
