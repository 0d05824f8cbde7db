"""What the language does about Muon's write-back caches and its bf16 units."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

import simt
import simt.lang as sl
from simt.lang import In, InOut, Out, kernel
from tests.lang.kernels import run_strictly

SMALL = {"config": "muon-tapeout", "settings": {"warps": 2}, "functional": True}


def note_kinds(run):
    return [note["kind"] for note in run.notes]


@pytest.mark.parametrize(("width", "notes"), [(32, []), (21, ["one-cluster"] * 2)])
def test_blocks_and_cores_keep_each_others_stores_and_read_them_afresh(width, notes):
    @kernel(reference=lambda x: {"x": x + 1, "y": (x + 1)[::-1] * 2})
    def case(x: InOut("f32[4, n]"), y: Out("f32[4, n]"), *, n: int = width):
        for row in sl.blocks(4):
            y[row] = x[3 - row]  # leaves copies in the caches
        sl.grid_barrier()
        for row in sl.blocks(4):
            x[row] += 1
        sl.grid_barrier()
        for row in sl.blocks(4):
            t = sl.thread_id()
            if t < n:
                y[row, t] = x[3 - row, t] * 2

    assert note_kinds(run_strictly(case, **SMALL)) == notes


def test_threads_of_both_cores_store_bytes_and_halves_of_one_word():
    order = np.arange(64) * 37 % 64

    @kernel
    def case(bytes_: Out("u8[64]"), halves: Out("bf16[64]")):
        t = sl.thread_id()
        bytes_[t * 37 % 64], halves[t] = t, t

    run = run_strictly(case, **SMALL)
    assert run.tiles["bytes_"][order].tolist() == run.tiles["halves"].tolist() == list(range(64))


def test_warp_groups_may_not_write_parts_of_one_line():
    @kernel
    def case(y: Out("f32[2, 5]")):
        for row in (0, 1):
            with sl.warp_group(2 * row, 2):
                y[row] = 1.0

    with pytest.raises(simt.SimtError, match="two cores may write one cache line"):
        simt.run(case, **SMALL)


@pytest.mark.parametrize("is_mended", [False, True])
def test_the_bf16_units_round_as_fp32_would(is_mended):
    @kernel
    def case(a: In("bf16[n]"), b: In("bf16[n]"), y: Out("bf16[5, n]"), *, n: int = 256):
        y[0], y[1], y[2], y[3], y[4] = a + b, 1.5 - a, a * b, a * 0.1, sl.exp(a)

    bits = np.random.default_rng(0).integers(0, 1 << 16, (2, 256)).astype("u2")
    a, b = bits.view(bfloat16)
    a[:8] = -np.inf, np.inf, np.nan, -336, -1e30, -88, 0.3, 88.5
    settings = {"warps": 2, "defects.convert_overlap": not is_mended}
    options, texts = {"config": "muon", "settings": settings}, []
    simt.build(case, on_cpp=texts.append, **options)
    run = run_strictly(case, inputs={"a": a, "b": b}, functional=True, **options)
    a, b, y = a.astype("f4"), b.astype("f4"), run.tiles["y"].astype("f4")
    with np.errstate(all="ignore"):
        exact = (
            np.array([a + b, 1.5 - a, a * b, a * np.float32(0.1), np.exp(a)]).astype(bfloat16).astype("f4")
        )
    np.testing.assert_array_equal(y[:4], exact[:4])
    np.testing.assert_allclose(y[4], exact[4], rtol=2**-7, atol=2**-126)
    (cpp,) = texts
    assert all(f"bf16_{name}" in cpp for name in ("add", "subtract", "multiply", "exp"))
    assert ("bf16_of" in cpp) == is_mended
