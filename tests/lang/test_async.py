"""The operations on the Gemmini unit, against NumPy."""

import numpy as np
import pytest

import simt
from tests.lang.kernels import run_strictly, write_kernel

COPIES = """
@kernel
def copies(x: In("kind[rows, 3, width]"), y: Out("kind[rows, 3, width]"), seen: Out("f32[48, width]"),
           *, kind: str = "f32", rows: int = 37, width: int = 64, layout: str = "row", pad: int = 0):
    tiles = shared((2, 16, width), kind, layout=layout, pad=pad)
    for h in range(3):
        for start in range(0, 64, 16):  # whole, cut short, and wholly outside
            with warp_group(8, 8):
                async_copy(x[start : start + 16, h], to=tiles[h % 2])
                async_wait()
            if h == 1:
                seen[start : start + 16] = tiles[1]
            async_copy(tiles[h % 2], to=y[start : start + 16, h])
            async_wait()
"""


def small_integers(*shape):
    return np.random.default_rng(shape).integers(-4, 5, shape).astype(np.float32)


@pytest.mark.parametrize(
    ("config", "params"),
    [
        ("virgo-flash", {"layout": "blocked", "width": 24}),
        ("virgo-flash", {"kind": "bf16", "width": 128}),
        ("virgo-flash", {"width": 72, "pad": 8}),
        ("virgo-hopper", {"kind": "f16", "layout": "blocked", "width": 48}),
        ("radiance", {"kind": "f16", "layout": "blocked", "width": 32}),
    ],
)
def test_a_copy_goes_there_and_back_and_stops_at_the_edge(tmp_path, config, params):
    x = small_integers(37, 3, params["width"])
    params = {"kind": "f32"} | params
    run = run_strictly(write_kernel(tmp_path, COPIES), config=config, params=params, inputs={"x": x})
    assert np.array_equal(np.float32(run.tiles["y"]), x)
    assert np.array_equal(run.tiles["seen"], np.pad(x[:, 1], ((0, 11), (0, 0))))
    assert run.counters["gemmini"]["dma_bytes_read"] == run.tiles["y"].nbytes


GEMM = """
@kernel
def gemm(a: In("kind[64, 80]"), b: In("kind[80, 48]"), c: Out("kind[64, 48]"), *, kind: str = "f32"):
    a_tile, b_tile, c_tile = shared((2, 64, 32), kind), shared((2, 32, 48), kind), shared((64, 48), kind)
    for k in range(-1, 3):
        if k >= 0:
            async_matmul(a_tile[k % 2], b_tile[k % 2], to=c_tile, accumulate=k > 0)
        if k + 1 < 3:
            async_copy(a[:, 32 * k + 32 : 32 * k + 64], to=a_tile[(k + 1) % 2])
            async_copy(b[32 * k + 32 : 32 * k + 64], to=b_tile[(k + 1) % 2])
    async_copy(c_tile, to=c)
    async_wait()
"""


@pytest.mark.parametrize(
    ("config", "kind"), [("virgo-flash", "f32"), ("virgo-fp16", "f16"), ("radiance", "f32")]
)
def test_a_double_buffered_sum_of_products(tmp_path, config, kind):
    a, b = small_integers(64, 80), small_integers(80, 48)
    file = write_kernel(tmp_path, GEMM)
    run = run_strictly(file, config=config, params={"kind": kind}, inputs={"a": a, "b": b})
    assert np.array_equal(run.tiles["c"], a @ b)


TRANSPOSES = """
@kernel
def products(a: In("f32[16, 24]"), b: In("f32[8, 24]"), c: In("f32[16, 320]"), y: Out("f32[8, 320]"),
             *, waits: bool = True):
    a_tile, b_tile, c_tile = shared((16, 24)), shared((8, 24)), shared((16, 320))
    first, second = shared((16, 8)).T, shared((8, 320))
    async_copy(a, to=a_tile)
    async_copy(b.T, to=b_tile.T)
    c_tile[:] = 2 * c
    async_matmul(b_tile, a_tile.T, to=first)
    async_matmul(first, c_tile, to=second, scale=0.5)
    if waits:
        async_wait()
    y[:] = second + 1
"""


@pytest.mark.parametrize("waits", [True, False])
def test_operands_and_results_may_be_transposed_and_a_missing_wait_is_supplied(tmp_path, waits):
    inputs = {"a": small_integers(16, 24), "b": small_integers(8, 24), "c": small_integers(16, 320)}
    file = write_kernel(tmp_path, TRANSPOSES)
    run = run_strictly(file, config="virgo-flash", inputs=inputs, params={"waits": waits})
    assert np.array_equal(run.tiles["y"], inputs["b"] @ inputs["a"].T @ inputs["c"] + 1)


def test_many_loads_of_many_strides_never_overfill_the_queue(tmp_path):
    text = """
    @kernel
    def loads(x: In("f32[256, 32]"), y: Out("f32[9, 64, 32]")):
        tiles = shared((9, 64, 32), layout="blocked")
        for i in unrolled(9):
            async_copy(x[i : i + 64 * (1 + i // 4) : 1 + i // 4], to=tiles[i])
        async_wait()
        for i in range(9):
            y[i] = tiles[i]
    """
    x = small_integers(256, 32)
    run = run_strictly(write_kernel(tmp_path, text), config="virgo-flash", inputs={"x": x})
    assert np.array_equal(run.tiles["y"], [x[i :: 1 + i // 4][:64] for i in range(9)])


@pytest.mark.parametrize(
    ("config", "body", "message"),
    [
        ("vortex", "async_wait()", "(?s)has none.*--config virgo-flash"),
        ("vortex", "shared((8, 8), layout='blocked')", "has none"),
        ("virgo-fp16", "async_copy(x, to=t)", "would change f32 data"),
        ("virgo-fp16", "async_matmul(t, t)", "multiplies f16"),
        ("virgo-fp16", "async_matmul(t, t, scale=2)", "cannot scale"),
        ("virgo-flash", "shared((8, 12), layout='blocked')", "whole blocks"),
        ("virgo-flash", "async_copy(x + 1, to=t)", "no matrix in memory"),
        ("virgo-flash", "async_copy(t, to=t)", "from global to shared"),
        ("virgo-flash", "async_copy(t, to=x)", "is an input"),
        ("virgo-flash", "async_copy(x[:8], to=t)", "cannot convert"),
        ("virgo-flash", "async_copy(x.T, to=t)", "cannot transpose"),
        ("virgo-flash", "async_copy(x[:, :8], to=t[:, :8])", "whole rows"),
        ("virgo-flash", "async_copy(x[:, :4], to=shared((16, 4)))", "multiples of 8"),
        ("virgo-flash", "async_copy(x, to=shared((16, 16), layout='swizzled'))", "swizzled layout"),
        ("virgo-flash", "async_copy(x[thread_id() : thread_id() + 16], to=t)", "differs between them"),
        ("virgo-flash", "async_matmul(t, x)", "cannot reach 'x'"),
        ("virgo-flash", "async_matmul(t, t[:8])", "make no product"),
        ("virgo-flash", "async_matmul(t[4:12], t)", "from a multiple of 8"),
        ("virgo-flash", "async_matmul(t[:8], t, to=t[8:])", "over an operand"),
        ("virgo-flash", "async_matmul(t.T, t.T)", "needs both"),
        ("virgo-flash", "async_matmul(t, t.T, to=shared((16, 16)).T, accumulate=True)", "transposed tile"),
        ("virgo-flash", "async_matmul(shared((12, 16)), t)", "multiples of 8"),
        ("virgo-flash", "async_matmul(shared((512, 16)), t)", "holds 4096 sums"),
        ("virgo-flash", "async_matmul(shared((16, 16), layout='row'), t)", "layout='blocked'"),
        ("virgo-flash", "for g in (0, 4):\n        with warp_group(g, 4): async_wait()", "two warp groups"),
    ],
)
def test_what_the_unit_cannot_do_is_refused(tmp_path, config, body, message):
    text = f'@kernel\ndef case(x: In("f32[16, 16]")):\n    t = shared((16, 16))\n    {body}\n'
    with pytest.raises(simt.SimtError, match=message):
        simt.run(write_kernel(tmp_path, text), config=config)
