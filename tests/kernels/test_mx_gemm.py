import ml_dtypes
import numpy as np
import pytest

import simt
from kernels.mx.hosts.unit import FP4, FP8, product, values
from simt.lang import In, Out, bf16, kernel, mx_matmul, shared


def operands(m, n, k, mask, scales=(120, 134)):
    random = np.random.default_rng(0)
    a, b = (random.integers(0, 256, shape, np.uint8) & mask for shape in ((m, k), (k, n)))
    a_scale, b_scale = (random.integers(*scales, (k // 32, size), np.uint8) for size in (m, n))
    return {"a": a, "b": b, "a_scale": a_scale, "b_scale": b_scale}


def assert_exact(run, inputs, format):
    run.assert_ok()
    a, b, *scales = inputs.values()
    expected = product(values(a, format), values(b, format), *scales).astype(ml_dtypes.bfloat16)
    np.testing.assert_array_equal(run.tiles["c"].view(np.uint16), expected.view(np.uint16))


@pytest.mark.parametrize(
    ("format", "config", "inputs"),
    [(FP8, "muon-tapeout", operands(192, 64, 192, 0xBF)), (FP4, "muon", operands(64, 128, 64, 15, (50, 70)))],
)
def test_the_product_is_the_units_bit_for_bit(format, config, inputs):
    params = {"format": "fp8" if format == FP8 else "fp4"}
    run = simt.run("mx_gemm", config=config, inputs=inputs, params=params, functional=True, sanitize=True)
    assert_exact(run, inputs, format)


@pytest.mark.parametrize(
    ("words", "options"),
    [
        ("cannot take n=96", {"params": {"n": 96}}),
        ("needs an MX-Gemmini", {"config": "radiance"}),
        ("'b' is missing", {"inputs": {"a": np.zeros((64, 64), np.uint8)}}),
        ("no code in fp4", {"inputs": operands(64, 64, 64, 31), "params": {"format": "fp4"}}),
        ("fp6 needs a_tables", {"inputs": operands(64, 64, 64, 15), "params": {"format": "fp6"}}),
    ],
)
def test_what_it_cannot_do_is_refused(words, options):
    with pytest.raises(simt.SimtError, match=words):
        simt.run("mx_gemm", **{"config": "muon"} | options)


def test_the_threads_copy_what_the_dma_cannot_fetch():
    @kernel
    def turned(
        a: In("u8[32, 64]"),
        b: In("u8[32, 64]"),
        a_scale: In("u8[1, 64]"),
        b_scale: In("u8[1, 64]"),
        c: Out("bf16[64, 64]"),
    ):
        total = shared((64, 64), bf16)
        mx_matmul(a.T, b, a_scale, b_scale, to=total)
        c[:] = total

    inputs = operands(64, 64, 32, 0xBF)
    run = simt.run(
        turned, config="muon", inputs=inputs | {"a": inputs["a"].T}, functional=True, sanitize=True
    )
    assert_exact(run, inputs, FP8)


def test_pairs_of_halves_are_read_from_shared_memory():
    @kernel(reference=lambda x: x)
    def through(x: In("bf16[64, 64]"), y: Out("bf16[64, 64]")):
        tile = shared((64, 64), bf16)
        tile[:] = x
        y[:] = tile

    simt.run(through, config="muon", functional=True).assert_ok()


def test_one_clusters_global_accesses_do_not_make_the_others_unit_race():
    params = {"m": 384, "n": 64, "k": 64, "format": "fp4"}
    simt.run("mx_gemm", config="muon-tapeout", params=params, sanitize=True).assert_ok()
