"""Errors are planted in seeded tiles of every type, size of value and kind of mask. Each must be caught."""

import ml_dtypes
import numpy as np
import pytest

import simt
from simt.results.tiles import TileRecord
from simt.support.arrays import dtype_of

TOLERANCES = {"f64": 1e-5, "f32": 1e-5, "f16": 2.0**-10, "bf16": 2.0**-7}
INTEGERS = [f"{sign}{bits}" for sign in "iu" for bits in (8, 16, 32, 64)]
MASKS = {
    "one value": lambda rng, n, limit: np.full(n, -rng.choice([1e4, 3e4, min(1e9, limit), limit])),
    "several": lambda rng, n, limit: -rng.choice([1e4, 2e4, 5e4, min(1e30, limit), limit], n),
    "all different": lambda rng, n, limit: -np.exp(rng.uniform(np.log(1e4), np.log(limit / 2), n)),
    "added to scores": lambda rng, n, limit: rng.normal(-1e4, 30, n),
    "positive": lambda rng, n, limit: np.full(n, rng.choice([6e4, limit])),
    "positive levels": lambda rng, n, limit: min(1e9, limit / 2) * rng.choice([1, 2], n),
    "either sign": lambda rng, n, limit: rng.choice([-1, 1], n) * min(1e30, limit),
}


def run_of(values, typed=True):
    values = values if typed else values.ravel().view(np.float32)
    tile = TileRecord("d0", values, np.ones(values.shape, bool), 0xD0000000, typed)
    return simt.Run(kernel="k", status="ok", tile_records={"d0": tile})


def verdicts(got, want, **limits):
    """With the type on both sides, in a reference run alone, and in an array."""
    pairs = [(run_of(got), run_of(want)), (run_of(got, False), run_of(want)), (run_of(got), {"d0": want})]
    pairs += [(run_of(got, False), {"d0": want})] * (want.itemsize < 8)
    return [simt.check(*pair, **limits).checks["d0"] for pair in pairs]


def assert_caught(got, want, at, **limits):
    assert {(check.wrong, check.first) for check in verdicts(got, want, **limits)} == {(1, (at,))}


@pytest.mark.parametrize("name", [*TOLERANCES, *INTEGERS])
def test_any_flipped_bit_is_caught_where_bits_must_be_equal(name):
    rng, dtype = np.random.default_rng(1), dtype_of(name)
    for bit in range(8 * dtype.itemsize):
        want = rng.integers(0, 256, 64 * dtype.itemsize, np.uint8)
        at = int(rng.integers(64))
        want.reshape(64, -1)[at] = rng.choice([0, 255, int(rng.integers(256))])  # zeros, NaNs and the rest
        got = want.copy()
        got[at * dtype.itemsize + bit // 8] ^= 1 << bit % 8
        got, want = got.view(dtype), want.view(dtype)
        limits = {} if name in INTEGERS else {"tolerance": 0}
        assert all(verdicts(want.copy(), want, **limits))
        assert_caught(got, want, at, **limits)
        assert not simt.check(run_of(got, False), run_of(want, False))
        assert not simt.check(run_of(got), run_of(want, False))
        assert simt.check(run_of(want), run_of(want, False))


@pytest.mark.parametrize("kind", MASKS)
@pytest.mark.parametrize("name", TOLERANCES)
def test_no_mask_loosens_the_check_of_the_other_elements(name, kind):
    rng, dtype = np.random.default_rng(2), dtype_of(name)
    limit = float(ml_dtypes.finfo(dtype).max)
    for _ in range(40):
        size = int(rng.choice([4, 100, 4096]))
        want = rng.normal(0, rng.choice([0.01, 1, 100]), size)
        count = int(np.clip(size * rng.choice([0, 0.1, 0.5, 0.99, 1]), 1, size - 1))
        masked, plain = np.split(rng.permutation(size), [count])
        want[masked] = MASKS[kind](rng, count, limit)
        want = want.astype(dtype)
        got, at = want.copy(), int(plain[0])
        assert all(verdicts(got, want))
        got[at] = float(got[at]) + 2.5 * TOLERANCES[name] * np.abs(want[plain].astype(float)).max()
        assert_caught(got, want, at)
        got, at = want.copy(), int(masked[0])
        got[at] = 0
        assert_caught(got, want, at)


def test_a_mask_does_not_loosen_the_check_of_zeros_or_of_huge_scores():
    rng = np.random.default_rng(3)
    for scores in (np.zeros(256), rng.normal(0, 1e6, 256), rng.normal(-1e5, 1, 256)):
        want = np.where(rng.random(256) < 0.7, -1e30, scores).astype(np.float32)
        got, at = want.copy(), int(np.flatnonzero(want > -1e29)[0])
        got[at] += 3e-5 * np.abs(scores).max() + 1e-9
        assert_caught(got, want, at)


@pytest.mark.parametrize("size", [1e-42, 1e-30, 1, 1e4, 1e6, 1e9, 1e30])
@pytest.mark.parametrize(
    "finish",
    [lambda s: s, np.abs, lambda s: -np.abs(s), lambda s: s - s.max(axis=1, keepdims=True)],
    ids=["both signs", "positive", "negative", "less the maximum"],
)
def test_right_products_pass_and_wrong_ones_fail_at_any_size(size, finish):
    rng = np.random.default_rng(4)
    for side in (16, 64, 256):
        a, b = (rng.normal(0, size**0.5, (2, side, 64))).astype(np.float32)
        got, want = finish(a @ b.T).ravel(), finish(a.astype(float) @ b.T.astype(float)).ravel()
        assert simt.check(run_of(got), {"d0": want})
        got[7] += max(3e-5 * np.abs(want).max(), 3e-43)
        assert simt.check(run_of(got), {"d0": want}).first_failure.first == (7,)


@pytest.mark.parametrize("sign", [-1, 1])
def test_masks_that_spread_like_results_do_not_loosen_the_check_of_zeros_or_scores(sign):
    rng = np.random.default_rng(5)
    for masks in (1e9 * np.abs(rng.normal(size=200)), 1e9 * np.arange(1, 33), 1e4 * np.arange(1, 64)):
        for scores in (np.zeros(32), rng.normal(size=1), rng.normal(0, 100, 8)):
            want = np.append(scores, sign * masks).astype(np.float32)
            got = want.copy()
            got[0] += 3e-5 * np.abs(scores).max() + 1e-9
            assert_caught(got, want, 0)


def test_small_tiles_of_huge_results_of_one_sign_pass():
    rng = np.random.default_rng(6)
    for side in (4, 8) * 30:
        a, b = rng.normal(0, 2**13, (2, side, 64)).astype(np.float32)
        got, want = np.minimum(a @ b.T, 0), np.minimum(a.astype(float) @ b.T.astype(float), 0)
        assert simt.check(run_of(got), {"d0": want})


def test_integers_in_a_slot_are_not_taken_for_equal_nans():
    got, want = np.array([[-777, 1], [-1, 1]], np.int32)
    assert not simt.check(run_of(got, False), run_of(want, False), tolerance=1e-3)
    assert not simt.check(run_of(got, False), {"d0": want.view(np.float32)})
    assert simt.check(run_of(np.float32([np.nan]), False), {"d0": [-np.nan]})


def test_an_absolute_tolerance_counts_every_unit_of_a_large_integer():
    assert_caught(np.int64([2**62 + 2]), np.int64([2**62]), 0, atol=1)
    assert all(verdicts(np.int64([2**62 + 1]), np.int64([2**62]), atol=1))
