"""Products on the tensor cores, against NumPy with the cores' own rounding."""

import numpy as np
import pytest

from tests.lang.kernels import HEADER_LINES, run_strictly, write_kernel

TREES = {"virgo-flash": 2, "virgo-fp16": 4, "virgo-hopper": 8}  # products that are summed together
FP16_MACHINES = ["virgo-fp16", "virgo-hopper"]
SIGNATURE = """
@kernel({options})
def case(a: In("dtype[m, k]"), b: In("dtype[k, n]"), c: Out("f32[m, n]"), *,
         m: int = 32, n: int = 32, k: int = 64, dtype: str = "f16"):
"""


def on_cores(a, b, config, start=0.0):
    """Each product, and each sum of a tree, is rounded to the operands' type."""
    spare = -a.shape[1] % TREES[config]
    sums = np.pad(a, ((0, 0), (0, spare)))[:, None, :] * np.pad(b, ((0, spare), (0, 0))).T
    for _ in range(TREES[config].bit_length() - 1):
        sums = sums[..., ::2] + sums[..., 1::2]
    total = np.zeros(sums.shape[:2], np.float32) + start
    for step in range(sums.shape[2]):
        total += sums[..., step]
    return total


def operands(config, m, n, k):
    rng, dtype = np.random.default_rng(m + n + k), np.float32 if config == "virgo-flash" else np.float16
    return rng.normal(size=(m, k)).astype(dtype), rng.normal(size=(k, n)).astype(dtype)


def product(folder, config, body, a, b, options="", **run_options):
    lines = "".join(f"    {line}\n" for line in body)
    file = write_kernel(folder, SIGNATURE.format(options=options) + lines)
    return run_strictly(file, config=config, inputs={"a": a, "b": b}, **run_options)


COPIES = ["x, y = shared((m, k), dtype), shared((k, n), dtype)", "x[:], y[:] = a, b"]
PLACES = {
    "global": ["c[:] = a @ b"],
    "shared": [*COPIES, "c[:] = x @ y"],
    "transposed": [
        "x, y = shared((k, m), dtype), shared((n, k), dtype)",
        "x[:], y[:] = a.T, b.T",
        "c[:] = x.T @ y.T",
    ],
}


@pytest.mark.parametrize("config", TREES)
@pytest.mark.parametrize(
    ("place", "sizes"),
    [
        ("global", (19, 5, 37)),
        ("shared", (16, 32, 64)),
        ("transposed", (32, 16, 32)),
        ("transposed", (9, 24, 40)),
    ],
)
def test_a_product_has_the_cores_rounding(tmp_path, config, place, sizes):
    a, b = operands(config, *sizes)
    run = product(tmp_path, config, PLACES[place], a, b)
    np.testing.assert_array_equal(run.tiles["c"], on_cores(a, b, config))
    assert not run.notes


def test_zeros_past_a_ragged_depth_meet_no_infinity(tmp_path):
    a, b = np.full((3, 5), np.inf, np.float16), np.ones((5, 3), np.float16)
    for config in FP16_MACHINES:
        assert np.isposinf(
            product(tmp_path, config, PLACES["global"], a, b, functional=True).tiles["c"]
        ).all()


def test_fp16_hmma_with_32_lanes(tmp_path):
    a, b = operands("virgo-fp16", 32, 24, 20)
    run = product(
        tmp_path, "virgo-fp16", PLACES["shared"], a, b, settings={"lanes": 32, "warps": 2}, functional=True
    )
    np.testing.assert_array_equal(run.tiles["c"], on_cores(a, b, "virgo-fp16"))


def test_wgmma_makes_do_with_room_for_one_warp_and_falls_back_with_none(tmp_path):
    a, b = operands("virgo-hopper", 32, 32, 8)
    body = ["full = shared((128 - {}) * 256)", "c[:] = a @ b"]
    cramped, full = (
        product(tmp_path, "virgo-hopper", [body[0].format(kib), body[1]], a, b, functional=True)
        for kib in (2, 1)
    )
    np.testing.assert_array_equal(cramped.tiles["c"], on_cores(a, b, "virgo-hopper"))
    np.testing.assert_allclose(full.tiles["c"], a.astype(float) @ b.astype(float), atol=1e-5)
    assert "no room" in full.notes[0]["message"]


def summing(first="total[:] = 0.0", update="total += x @ y", last="c[:] = total"):
    return [
        "x, y, total = shared((m, 32), dtype), shared((32, n), dtype), shared((m, n))",
        first,
        "for start in range(0, k, 32):",
        "    x[:], y[:] = a[:, start : start + 32], b[start : start + 32]",
        f"    {update}",
        last,
    ]


def shared_traffic(run):
    return run.counters["smem"]["bytes_written"]


@pytest.mark.parametrize("config", TREES)
def test_a_sum_in_registers_is_the_sum_in_memory(tmp_path, config):
    a, b = operands(config, 32, 16, 96)
    bodies = {
        "always held": summing(),
        "held in the loop": summing(last="c.T[:] = total.T"),
        "in memory": summing(update="total += x @ y; seen = total[0, 0]"),
    }
    runs = [product(tmp_path, config, body, a, b) for body in bodies.values()]
    for run in runs:
        np.testing.assert_array_equal(run.tiles["c"], on_cores(a, b, config))
    copies, tile = a.nbytes + b.nbytes, 32 * 16 * 4
    assert [shared_traffic(run) - copies for run in runs] == [0, 2 * tile, 4 * tile]


@pytest.mark.parametrize("config", TREES)
def test_a_ragged_sum_that_is_rescaled_in_some_trips(tmp_path, config):
    a, b = operands(config, 10, 21, 70)
    update = "if start != 32: total[:] = total * arange(m)[:, None] + x @ y"
    run = product(tmp_path, config, summing("total[:] = 1.0", update), a, b)
    factor = np.arange(10, dtype=np.float32)[:, None]
    first = on_cores(a[:, :32], b[:32], config, factor)
    np.testing.assert_array_equal(run.tiles["c"], on_cores(a[:, 64:], b[64:], config, first * factor))


@pytest.mark.parametrize("config", FP16_MACHINES)
def test_the_default_tolerance_allows_for_the_cores_rounding(tmp_path, config):
    a, b = operands(config, 16, 16, 32)
    run = product(tmp_path, config, PLACES["global"], a, b, "reference=lambda a, b: a @ b", functional=True)
    assert np.abs(run.tiles["c"] - a.astype(float) @ b.astype(float)).max() > 1e-3


@pytest.mark.parametrize(
    ("config", "expression", "options", "cause"),
    [
        ("virgo-fp16", "f32(a) @ b", "", "the left operand is not"),
        ("virgo-hopper", "(a * 1.0) @ (b * 1.0)", "", "neither operand is"),
        ("virgo-hopper", "a @ b", ", tolerance=1e-5", "a tolerance of 1e-05"),
        ("virgo-fp16", "a @ b", ", tolerance=lambda k: 1e-6 * k", "a tolerance of 8e-06"),
        ("virgo-fp16", "i32(a) @ i32(b)", "", "integers"),
    ],
)
def test_a_product_in_fmas_says_why_at_its_line(tmp_path, config, expression, options, cause):
    a, b = (np.round(each * 100) for each in operands(config, 8, 8, 8))
    options = "reference=lambda a, b: a @ b" + options
    run = product(tmp_path, config, [f"c[:] = {expression}"], a, b, options, functional=True)
    np.testing.assert_array_equal(run.tiles["c"], a.astype(float) @ b.astype(float))
    (note,) = run.notes
    assert note["kind"] == "fma-product"
    assert cause in note["message"]
    assert f"case.py:{HEADER_LINES + 4}:" in note["message"]


@pytest.mark.parametrize("config", FP16_MACHINES)
def test_the_tuned_gemm_reads_its_packed_operands_in_place(config):
    a, b = operands(config, 128, 128, 128)
    run = run_strictly("gemm_python", config=config, inputs={"a": a, "b": b})
    np.testing.assert_array_equal(run.tiles["c"], on_cores(a, b, config))
    assert shared_traffic(run) == 2 * a.nbytes + b.nbytes  # the DMA's alone


@pytest.mark.parametrize("config", FP16_MACHINES)
def test_two_groups_chain_products_through_an_f16_tile(tmp_path, config):
    a, b = operands(config, 32, 24, 24)
    body = [
        "for half in unrolled(2):",
        "    between = shared((16, n), f16)",
        "    with warp_group(8 * half, 8):",
        "        between[:] = a[16 * half : 16 * half + 16] @ b",
        "        c[16 * half : 16 * half + 16] = between @ f16(b.T * 2)",
    ]
    between = on_cores(a, b, config).astype(np.float16)
    run = product(tmp_path, config, body, a, b)
    np.testing.assert_array_equal(run.tiles["c"], on_cores(between, b.T * 2, config))
