import math

import ml_dtypes
import numpy as np
import pytest

COUNT = 16384
SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 2.5, np.inf, -np.inf, np.nan, 1e-45, 1e-38, 3e38, -3e38]


def elementwise(execute, expression, result, a, b=None):
    """`expression` of a[i] and b[i], as the NumPy type `result`."""
    b = a if b is None else b
    c_type = {"f": "float", "i": "int{}_t", "u": "uint{}_t"}
    operand, output = (c_type[t.kind].format(8 * t.itemsize) for t in (a.dtype, np.dtype(result)))
    text = f"""#include <cmath>
    {operand} as[{len(a)}], bs[{len(a)}];
    {output} out[{len(a)}];
    void task(int i, void *) {{ const auto a = as[i], b = bs[i]; out[i] = {expression}; }}
    int main() {{ vx_spawn_tasks_cluster({len(a)}, task, 0); }}
    """
    size = len(a) * np.dtype(result).itemsize
    loads = {"as": a.tobytes(), "bs": b.tobytes()}
    return execute(text, loads, {"out": f"u8:{size}"}).tiles["out"].view(result)


def any_floats(count=COUNT):
    bits = np.random.default_rng(1).integers(0, 1 << 32, count, dtype=np.uint32)
    return np.concatenate([bits.view(np.float32), np.float32(SPECIAL)])


def between(low, high):
    return np.random.default_rng(2).uniform(low, high, COUNT).astype(np.float32)


def worst_ulp(found, exact):
    rounded = exact.astype(np.float32)
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(found[~finite], rounded[~finite])
    return np.max(np.abs(found[finite] - exact[finite]) / np.spacing(np.abs(rounded[finite])))


@pytest.fixture(autouse=True)
def quiet_numpy():
    with np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize(
    ("call", "reference", "arguments", "limit"),
    [
        ("expf(a)", np.exp, [between(-105, 90), any_floats()], 1.5),
        ("__builtin_expf(a)", np.exp, [between(-2, 2)], 1.5),
        ("exp2f(a)", np.exp2, [between(-152, 130), any_floats()], 2.5),
        ("simt_fast_exp2f(a)", np.exp2, [between(-126, 127), np.float32([-np.inf, -200, 0])], 2.5),
        ("logf(a)", np.log, [between(0.4, 3), any_floats()], 1.5),
        ("log2f(a)", np.log2, [between(0.4, 3), any_floats()], 2),
        # The divider's own errors. A root's 0.625 ulp can be 1.25 of its reciprocal's, plus 0.75.
        ("3 / a", lambda x: 3 / x, [between(1, 2), any_floats()], 0.75),
        ("sqrtf(a)", np.sqrt, [any_floats()], 0.625),
        ("rsqrtf(a)", lambda x: 1 / np.sqrt(x), [any_floats()], 2),
        # It ends with a quotient, which can be a quarter of an ulp worse than a correctly rounded one.
        ("std::tanh(a)", np.tanh, [between(-1, 1), between(-12, 12), any_floats()], 3.25),
        ("erff(a)", np.vectorize(math.erf), [between(-4.5, 4.5), any_floats()], 1.5),
        ("sinf(a)", np.sin, [between(-7, 7), between(-1e5, 1e5)], 2),
        ("cosf(a)", np.cos, [between(-7, 7), between(-1e5, 1e5)], 2),
        ("floorf(a)", np.floor, [between(-9, 9), any_floats()], 0),
        ("ceilf(a)", np.ceil, [between(-9, 9), any_floats()], 0),
        ("truncf(a)", np.trunc, [between(-9, 9), any_floats()], 0),
        ("rintf(a)", np.rint, [between(-9, 9), any_floats()], 0),
        ("roundf(a)", lambda x: np.trunc(x + np.copysign(0.5, x)), [between(-9, 9), np.float32(SPECIAL)], 0),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_error_is_within_the_documented_ulp(execute, call, reference, arguments, limit):
    x = np.concatenate(arguments)
    error = worst_ulp(elementwise(execute, call, np.float32, x), reference(x.astype(np.float64)))
    print(f"{call}: {error:.2f} ulp")
    assert error <= limit


def test_fmod_is_exact(execute):
    special = np.meshgrid(np.float32(SPECIAL), np.float32(SPECIAL))
    x = np.concatenate([any_floats(2048), between(-99, 99)[:512], special[0].ravel()])
    y = np.concatenate([any_floats(2048)[::-1], between(-9, 9)[-512:], special[1].ravel()])
    found, exact = elementwise(execute, "std::fmod(a, b)", np.float32, x, y), np.fmod(x, y)
    np.testing.assert_array_equal(found, exact)
    assert (np.signbit(found) == np.signbit(exact))[~np.isnan(exact)].all()


def test_pow(execute):
    values = np.float32([0, -0.0, 1, -1, 0.5, -2, 3, -3, 7.25, np.inf, -np.inf, np.nan])
    x, y = (grid.ravel() for grid in np.meshgrid(values, values))
    np.testing.assert_allclose(elementwise(execute, "powf(a, b)", np.float32, x, y), x**y, rtol=2e-6)


@pytest.mark.parametrize(("c_type", "dtype"), [("_Float16", np.float16), ("__bf16", ml_dtypes.bfloat16)])
def test_16_bit_floats_convert_exactly(execute, c_type, dtype):
    bits = np.arange(1 << 16, dtype=np.uint32)
    wide = bits.astype(np.uint16).view(dtype).astype(np.float32)
    found = elementwise(execute, f"__builtin_bit_cast({c_type}, uint16_t(a))", np.float32, bits)
    np.testing.assert_array_equal(found, wide)

    ties = ((wide[:-1].astype(np.float64) + wide[1:]) / 2).astype(np.float32)
    x = np.concatenate([ties[::3], np.float32([65519.9, 65520]), any_floats()])
    found = elementwise(execute, f"__builtin_bit_cast(uint16_t, {c_type}(a))", np.uint32, x)
    np.testing.assert_array_equal(
        found.astype(np.uint16).view(dtype).astype(np.float32), x.astype(dtype).astype(np.float32)
    )


def test_floats_widen_to_double_exactly(execute):
    x = any_floats(4096)
    found = elementwise(execute, "__builtin_bit_cast(uint64_t, double(a))", np.uint64, x)
    np.testing.assert_array_equal(found.view(np.float64), x.astype(np.float64))


def integers_of_any_length(seed, dtype):
    rng = np.random.default_rng(seed)
    limits = np.iinfo(dtype)
    values = rng.integers(limits.min, limits.max, 512, dtype) >> rng.integers(0, 64, 512).astype(dtype)
    return np.where(values == 0, dtype(1), values)


@pytest.mark.parametrize("dtype", [np.uint64, np.int64])
def test_64_bit_division_and_conversion(execute, dtype):
    a, b = integers_of_any_length(3, dtype), integers_of_any_length(4, dtype)
    remainder = np.fmod(a, b)
    np.testing.assert_array_equal(elementwise(execute, "a % b", dtype, a, b), remainder)
    np.testing.assert_array_equal(elementwise(execute, "a / b", dtype, a, b), (a - remainder) // b)
    floats = a.astype(np.float32)
    np.testing.assert_array_equal(elementwise(execute, "a", np.float32, a), floats)
    np.testing.assert_array_equal(elementwise(execute, "a", dtype, floats / 2), (floats / 2).astype(dtype))
