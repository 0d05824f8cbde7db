"""The seed flash-attention kernel, unmodified."""

from pathlib import Path

import numpy as np
import pytest

import simt

SEED = Path(__file__).resolve().parents[3] / "shared" / "seeds" / "virgo_flash"
CASE = SEED / "case128"
pytestmark = pytest.mark.skipif(not SEED.is_dir(), reason="needs ../shared")


def model(scores, v):
    """The kernel's dumps by its own arithmetic, which is not true attention."""

    def taylor(x):
        return 1 + x + x * x / 2

    floor = float(np.finfo(np.float32).tiny)
    row_max, row_sum, o = np.full(64, floor), np.zeros(64), np.zeros((64, 64))
    dumps = {}
    for start in range(0, len(v), 64):
        tile = scores[:, start : start + 64].astype(np.float64)
        previous, this = row_max, np.maximum(tile.max(axis=1), floor)
        row_max = np.maximum(previous, this)
        p = taylor(tile - row_max[:, None])
        row_sum = taylor(previous - this) * row_sum + p.sum(axis=1)
        rescaled = o / taylor(previous - row_max)[:, None]
        o = rescaled + p @ v[start : start + 64]
        names = ["d1", "d3", "d5", "e1", "e3"] if start else ["d0", "d2", "d4", "e0", "e2"]
        dumps.update(zip(names, [p, rescaled, o, row_max, row_sum], strict=True))
    return dumps


def assert_dumps(found, expected):
    assert sorted(found) == sorted(expected)
    for name, values in expected.items():
        limit = 1e-5 * np.abs(values).max()
        np.testing.assert_allclose(found[name].ravel(), values.ravel(), rtol=0, atol=limit, err_msg=name)


def run_seed(args, scores, v):
    run = simt.run(SEED / "kernel.cpp", loads={0x9FFF0000: args, 0xA0000000: scores, 0xA2000000: v})
    run.assert_ok()
    return run.tiles


@pytest.fixture
def expected():
    tiles = {file.stem: np.load(file) for file in (CASE / "expected").glob("*.npy")}
    assert len(tiles) == 10
    return tiles


def test_the_given_case_has_all_ten_tiles(expected):
    assert_dumps(run_seed(CASE / "args.bin", CASE / "s.npy", CASE / "v.npy"), expected)


def test_the_model_agrees_with_the_given_case(expected):
    assert_dumps(model(np.load(CASE / "s.npy"), np.load(CASE / "v.npy")), expected)


@pytest.mark.parametrize("seqlen", [64, 192])
def test_other_lengths_follow_the_model(seqlen):
    rng = np.random.default_rng(seqlen)
    scores, v = (
        rng.normal(0, 0.5, (64, seqlen)).astype(np.float32),
        rng.standard_normal((seqlen, 64), np.float32),
    )
    args = np.array([seqlen | 64 << 32, 0xA0000000, 0xA1000000, 0xA2000000, 0xC0000000], "<u8")
    assert_dumps(run_seed(args, scores, v), model(scores, v))


def test_the_dumps_come_in_the_order_that_the_kernel_makes_them():
    tiles = run_seed(CASE / "args.bin", CASE / "s.npy", CASE / "v.npy")
    assert list(tiles) == ["d0", "d2", "e0", "e2", "d4", "d1", "d3", "e1", "e3", "d5"]
