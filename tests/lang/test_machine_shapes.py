"""Kernels on machines whose shape does not suit them exactly."""

import pytest

import simt
from simt.lang import In, Out, async_copy, async_matmul, async_wait, kernel, shared


@kernel(reference=lambda a: a @ a, tolerance=1e-4)
def square(a: In("f32[8, 8]"), c: Out("f32[8, 8]")):
    odd, left, product = shared(3), shared((8, 8)), shared((8, 8))
    odd[:] = 0.0
    async_copy(a, to=left)
    async_wait()
    async_matmul(left, left, to=product)
    async_wait()
    c[:] = product


@pytest.mark.parametrize("lanes", [9, 12, 31])
def test_gemminis_tiles_start_on_a_scratchpad_row_with_any_number_of_lanes(lanes):
    simt.run(square, config="virgo-flash", settings={"lanes": lanes}, functional=True).assert_ok()


@pytest.mark.parametrize(
    ("name", "params"),
    [("vector_add", {}), ("flash_attention", {"seqlen": 24, "head_dim": 8, "tile_q": 8, "tile_k": 8})],
)
def test_cores_with_their_own_memory_run_blocks_though_the_barrier_spans_them(name, params):
    options = {"config": "vortex", "settings": {"cores": 2}, "functional": True, "sanitize": True}
    simt.run(name, params=params, **options).assert_ok()
