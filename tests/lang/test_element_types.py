"""i8, u8 and u32, against NumPy."""

import numpy as np
import pytest

import simt
from simt.lang import Device
from tests.lang.kernels import run_strictly, write_kernel

TYPES = {"i8": np.int8, "u8": np.uint8, "u32": np.uint32, "i32": np.int32}
NAMES = {**TYPES, "f32": np.float32, "maximum": np.maximum, "minimum": np.minimum, "where": np.where}
FORMULAS = [
    *(f"a {symbol} b" for symbol in ("+", "-", "*", "//", "%", "&", "|", "^", "<<", ">>", "<", ">=", "==")),
    *("-a", "~a", "abs(a)", "maximum(a, b)", "minimum(a, b)", "where(a > b, a, 7)", "a ** 2", "a + 100"),
    *(
        "(a + b) >> 1",
        "a // 4",
        "a % 8",
        "a // 7",
        "a > -1",
        "a < 3000000000",
        "i8(a)",
        "u8(a)",
        "u32(a) >> 9",
    ),
    "f32(a) > 16777216.0",
]


def edges(name):
    limits = np.iinfo(TYPES[name])
    a = [limits.max, limits.min, limits.max // 2 + 1, limits.max - 2, 5, 77, limits.min + 3, 100]
    b = [1, limits.max, 3, 0, limits.max - 1, 33, limits.min, 7]
    return np.array(a, TYPES[name]), np.array(b, TYPES[name])


def in_numpy(formulas, a, b):
    with np.errstate(all="ignore"):
        return np.array([eval(each, NAMES | {"a": a, "b": b}).astype(np.int32) for each in formulas])


@pytest.mark.parametrize("name", ["i8", "u8", "u32"])
def test_tiles_elements_and_constants_all_follow_numpy(tmp_path, name):
    a, b = edges(name)
    file = write_kernel(
        tmp_path,
        f"""
        def results(a, b):
            return [{", ".join(FORMULAS)}]

        @kernel
        def case(a: In("{name}[8]"), b: In("{name}[8]"), y: Out("i32[3, {len(FORMULAS)}, 8]")):
            for row, result in enumerate(results(a, b)):
                y[0, row] = result
            if thread_id() < 8:
                y[1, :, thread_id()] = results(a[thread_id()], b[thread_id()])
            if thread_id() == 0:
                for at, (p, q) in enumerate(zip({a.tolist()}, {b.tolist()})):
                    y[2, :, at] = results({name}(p), {name}(q))
        """,
    )
    for got in run_strictly(file, inputs={"a": a, "b": b}, functional=True).tiles["y"]:
        np.testing.assert_array_equal(got, in_numpy(FORMULAS, a, b))


@pytest.mark.parametrize(("left", "right"), [("u32", "i32"), ("i8", "u32"), ("u8", "i8"), ("u8", "i32")])
def test_mixed_types_compare_by_value(tmp_path, left, right):
    formulas = ["a < b", "a >= b", "b == a", "b <= a", "a + b", "a * b", "a >> b"]
    a, b = edges(left)[0], edges(right)[1]
    file = write_kernel(
        tmp_path,
        f"""
        @kernel
        def case(a: In("{left}[8]"), b: In("{right}[8]"), y: Out("i32[7, 8]")):
            for row, result in enumerate([{", ".join(formulas)}]):
                y[row] = result
        """,
    )
    run = run_strictly(file, inputs={"a": a, "b": b}, functional=True)
    np.testing.assert_array_equal(run.tiles["y"], in_numpy(formulas, a, b))


def test_python_integers_take_the_other_type_and_numpys_do_not(tmp_path):
    body = """
            narrow, wide, hashed = 0, i32(0), u32(2166136261)
            for i in range(trips):
                narrow += x[i]
                wide += x[i]
                hashed = (hashed ^ x[i]) * 16777619
                if x[i] > 100:
                    y[i] = x[i] + (i + 100)
                else:
                    y[i] = x[i] + i32(i + 200)
            y[4], y[5], y[6] = narrow, wide, hashed >> 4
    """
    header = '@kernel\n        def case(x: In("u8[4]"), y: InOut("i32[7]"), *, trips: int = 1):'
    file = write_kernel(tmp_path, f"        {header}\n          if thread_id() == 0:{body}")
    for trips in (1, 4):
        x, y = np.uint8([200, 90, 255, 7]), np.zeros(7, np.int32)
        run = run_strictly(file, inputs={"x": x, "y": y}, params={"trips": trips}, functional=True)
        with np.errstate(over="ignore"):
            exec(f"if True:{body}", NAMES | {"x": x, "y": y, "trips": trips})
        np.testing.assert_array_equal(run.tiles["y"], y)


def test_conversions_with_floats(tmp_path):
    file = write_kernel(
        tmp_path,
        """
        @kernel
        def case(u: In("u32[4]"), x: In("f32[4]"), f: Out("f32[4]"), w: Out("u32[2, 4]"), b: Out("i8[4]")):
            f[:] = u
            w[0], w[1] = u32(x), bitcast(-x, u32)
            b[:] = i8(minimum(x, 100.5) - 101)
        """,
    )
    u, x = np.uint32([2**32 - 1, 2**31 + 129, 2**24 + 1, 3]), np.float32([4e9, 2**31, 0.0, 7.9])
    tiles = run_strictly(file, inputs={"u": u, "x": x}, functional=True).tiles
    np.testing.assert_array_equal(tiles["f"], u.astype(np.float32))
    np.testing.assert_array_equal(tiles["w"], [x.astype(np.uint32), (-x).view(np.uint32)])
    np.testing.assert_array_equal(tiles["b"], [0, 0, -101, -93])


def test_a_folded_nan_has_the_devices_bits(tmp_path):
    file = write_kernel(
        tmp_path,
        """
        @kernel
        def case(x: In("f32[1]"), y: Out("u32[2]")):
            y[:1], y[1:] = bitcast(x - x, u32), bitcast(math.inf - math.inf, u32)
        """,
    )
    assert run_strictly(file, inputs={"x": [np.inf]}, functional=True).tiles["y"].tolist() == [0x7FC00000] * 2


@pytest.mark.parametrize("columns", [7, 8])
def test_bytes_reach_global_memory_tiles_dumps_and_device_arrays(tmp_path, columns):
    file = write_kernel(
        tmp_path,
        f"""
        @kernel(reference=lambda x: dict(
            t=x, y=x + 1, z=x.T, each=x.reshape(-1), top=x.max(1), total=x.sum(1), square=x @ x.T
        ))
        def case(
            x: In("i8[5, {columns}]"), y: Out("i8[5, {columns}]"), z: Out("i8[{columns}, 5]"),
            each: Out("i8[{5 * columns}]"), top: Out("i8[5]"), total: Out("i32[5]"), square: Out("i32[5, 5]"),
        ):
            t = shared(x.shape, i8)
            t[:] = x
            debug_tile("t", t)
            y[:], z[:], top[:], total[:], square[:] = t + 1, t.T, row_max(t), row_sum(t), t @ t.T
            if thread_id() < len(each):
                each[thread_id()] = x.reshape(-1)[thread_id()]
        """,
    )
    device, x = Device(), np.random.default_rng(0).integers(-128, 128, (5, columns), np.int8)
    y = device.array(np.zeros_like(x))
    run = device.launch(file, {"x": device.array(x), "y": y}, sanitize=True)
    run.assert_ok()
    assert run.tiles["t"].dtype == y.numpy().dtype == np.int8
    np.testing.assert_array_equal(y.numpy(), x + 1)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("b * 256", "256 does not fit u8"),
        ("u // i32(u)", "needs 64 bits"),
        ("bitcast(b, f32)", "bits of u8 cannot be taken as f32"),
        ("u / 2", "holds u32, so it cannot take an f32"),
    ],
)
def test_refusals(tmp_path, formula, message):
    text = f'@kernel\ndef case(b: In("u8[4]"), u: In("u32[4]"), y: Out("u32[4]")):\n    y[:] = {formula}'
    with pytest.raises(simt.SimtError, match=message):
        simt.run(write_kernel(tmp_path, text))
