"""What the language emits is right on the hardware, with no help from the kernel's writer."""

import textwrap

import numpy as np
import pytest

import simt
from tests.lang.kernels import run_strictly, write_kernel

SMALL = {"cores": 2, "warps": 4}


def kernel_of(folder, body, shape, kind="f32"):
    arrays = f'x: In("{kind}{shape}"), g: InOut("{kind}{shape}"), y: Out("f32{shape}")'
    return write_kernel(folder, f"@kernel\ndef case({arrays}):\n{textwrap.indent(body, '    ')}\n")


def cpp_of(file, **options):
    texts = []
    simt.build(file, on_cpp=texts.append, **options)
    return texts[0]


def inputs_of(shape):
    return dict(zip("xg", np.random.default_rng(0).integers(-2, 3, (2, *shape)).astype("f4"), strict=True))


REREADS = [
    ("g[:] = g @ g\ny[:] = g @ g", lambda x, g: g @ g @ g @ g),
    ("for i in range(3):\n    y[:] = g.T + 1\n    g[:] = y", lambda x, g: g.T + 3),
    ("g[:] = x\ng += 1\ny[:] = g.T", lambda x, g: x.T + 1),
    (
        "for b in blocks(2): g[10 * b : 10 * b + 10] += 1\ngrid_barrier()\n"
        "for b in blocks(2): y[10 * b : 10 * b + 10] = g.T[10 * b : 10 * b + 10]",
        lambda x, g: g.T + 1,
    ),
    (
        "t = thread_id()\nif t < 20: g[0, t] += 1\nbarrier()\ny[:] = 0\nif t < 20: y[0, t] = g[0, 19 - t]",
        lambda x, g: np.pad(g[:1, ::-1] + 1, ((0, 19), (0, 0))),
    ),
    (
        "a, b = warp_group(0, 4), warp_group(4, 4)\nfull = event(a)\n"
        "with b:\n    for i in range(20):\n        full.wait(i + 1)\n        y[i] = g[i]\n"
        "with a:\n    for i in range(20):\n        g[i] = x[:, i]\n        full.signal(i + 1)",
        lambda x, g: x.T,
    ),
]


@pytest.mark.parametrize(("body", "reference"), REREADS)
def test_global_memory_can_be_read_again_after_another_core_has_written_it(tmp_path, body, reference):
    inputs, settings = inputs_of((20, 20)), SMALL | {"clusters": 2 if "blocks" in body else 1}
    run = run_strictly(kernel_of(tmp_path, body, [20, 20]), inputs=inputs, settings=settings)
    assert np.array_equal(run.tiles["y"], reference(**inputs))


def test_lines_stay_where_each_thread_reads_only_its_own_elements(tmp_path):
    body = """
for b in blocks(2):
    for k in range(3):
        for start in range(0, 48, 24):
            g[24 * b : 24 * b + 24, start : start + 24] += x[:24, :24]
    y[24 * b : 24 * b + 24] = x[:24]
    y[24 * b : 24 * b + 24] *= 2"""
    file = kernel_of(tmp_path, body, [48, 48])
    assert "evict" not in cpp_of(file, settings=SMALL)
    run_strictly(file, settings=SMALL)


TILE = "t = shared((32, 32))\n"
IN_FLIGHT = [
    (TILE + "t[:] = 0.0\nasync_copy(x, to=t)\ny[:] = t", lambda x, g: x),
    (TILE + "t[:] = x\nasync_copy(t, to=y)\nt[:] = 0.0", lambda x, g: x),
    (TILE + "y[:] = g\nt[:] = x\nasync_copy(t, to=g)\ny += g", lambda x, g: g + x),
    (TILE + "t[:] = x\nasync_copy(t, to=g)\nasync_copy(g, to=t)\nasync_copy(t, to=y)", lambda x, g: x),
    (TILE + "with warp_group(0, 4): async_copy(x, to=t)\ny[:] = t", lambda x, g: x),
    (TILE + "async_copy(x, to=t)\nwith warp_group(4, 4): y[:] = t", lambda x, g: x),
    (
        "a, c = shared((32, 32)), shared((32, 32))\nasync_copy(x, to=a)\nasync_matmul(a, a, to=c)\n"
        "async_copy(g, to=a)\ny[:] = c + a",
        lambda x, g: x @ x + g,
    ),
    (
        "t = shared((3, 8, 32))\nfor k in range(-1, 4):\n"
        "    if k < 3: async_copy(x[8 * k + 8 : 8 * k + 16], to=t[(k + 1) % 3])\n"
        "    if k >= 0: y[8 * k : 8 * k + 8] = t[k % 3]",
        lambda x, g: x,
    ),
]


@pytest.mark.parametrize(("body", "reference"), IN_FLIGHT)
def test_a_use_waits_for_what_the_unit_is_moving(tmp_path, body, reference):
    inputs = inputs_of((32, 32))
    run = run_strictly(kernel_of(tmp_path, body, [32, 32]), config="virgo-flash", inputs=inputs)
    assert np.array_equal(run.tiles["y"], reference(**inputs))


def test_a_use_of_the_other_buffer_does_not_wait(tmp_path):
    body = """t = shared((2, 32, 64), layout="blocked")
t[0] = x[:32]
for k in range(2):
    async_copy(x[:32], to=t[(k + 1) % 2])
    {}
    y[:32] = exp(t[k % 2])
    async_wait()
y[32:] = 0"""
    cycles = [
        simt.run(kernel_of(tmp_path, body.format(line), [64, 64]), config="virgo-flash").cycles
        for line in ("pass", "async_wait()")
    ]
    assert cycles[0] < cycles[1] - 200


@pytest.mark.parametrize(("kind", "odd"), [("bf16", -np.inf), ("f16", np.nan), ("bf16", 2.0)])
def test_the_dma_multiplies_no_pair_of_halves_that_it_would_change(tmp_path, kind, odd):
    body = f"t = shared((2, 4, 32), {kind})\nasync_copy(x[:4], to=t[0])\nasync_copy(g[4:], to=t[1])\n"
    x = np.tile([1.0, odd], (8, 16))
    file = kernel_of(tmp_path, body + "y[:4], y[4:] = t[0], t[1]", [8, 32], kind)
    run = run_strictly(file, config="virgo-flash", inputs={"x": x, "g": x})
    assert np.array_equal(run.tiles["y"], x, equal_nan=True)
    assert run.counters.get("gemmini", {}).get("dma_bytes_read", 0) == (256 if np.isfinite(odd) else 0)


def test_a_race_between_clusters_has_a_cure_that_spans_them(tmp_path):
    file = kernel_of(tmp_path, "for b in blocks(2): g[0] += x[b]\ny[:] = 0", [2, 8])
    run = simt.run(file, settings=SMALL | {"clusters": 2}, sanitize=True, functional=True)
    message = next(each["message"] for each in run.findings if each["kind"] == "race")
    assert "grid_barrier()" in message and "simt_barrier" not in message


def test_a_probe_shows_a_tile_as_the_kernel_indexes_it(tmp_path):
    body = """left, total, padded = shared((16, 16)), shared((16, 16)), shared((16, 16), f16, pad=2)
with stage("work"):
    left[:], padded[:8] = x, x[:8]
    total[:] = left @ x
y[:] = total"""
    file, inputs = kernel_of(tmp_path, body, [16, 16]), inputs_of((16, 16))
    probes = {"a": "left:f32:16x16@work", "b": "total:f32:256@work", "c": "padded:f16:8x16@work"}
    tiles, x = simt.run(file, inputs=inputs, probes=probes, settings=SMALL).tiles, inputs["x"]
    assert np.array_equal(tiles["a.work.0"], x) and np.array_equal(tiles["b.work.0"], (x @ x).ravel())
    assert np.array_equal(tiles["c.work.0"], x[:8])
    with pytest.raises(simt.SimtError, match="does not lie row by row"):
        simt.run(file, probes={"a": "left+4:f32:4@work"}, settings=SMALL)
