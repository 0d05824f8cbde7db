from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest

import simt
from simt.launch.tile_spec import Tolerance
from simt.results.tile_checks import check_own_references, compare_tile
from simt.results.tiles import TileRecord

NAN, INF = np.nan, np.inf


def tile(values, written=True, dtype=np.float32, typed=True):
    values = np.array(values, dtype)
    return TileRecord("t", values, np.broadcast_to(written, values.shape), 0xD0000000, typed=typed)


def judge(got, want, *tolerance):
    want = want if isinstance(want, TileRecord) else TileRecord.of("t", np.asarray(want))
    return compare_tile(got, want, Tolerance(*tolerance))


def test_the_tolerance_is_relative_to_the_largest_expected_magnitude():
    assert judge(tile([-1000, 0.009]), [-1000.0, 0])
    assert not judge(tile([-1000, 0.011]), [-1000.0, 0])
    assert not judge(tile([1e30, 0]), [1.0, 0])


def test_the_absolute_tolerance_adds_to_it():
    assert judge(tile([8, 1.5]), [8, 0], 0.125, 0.5)
    assert not judge(tile([8, 1.75]), [8, 0], 0.125, 0.5)


@pytest.mark.parametrize("got", [NAN, INF, -INF, 1.0])
@pytest.mark.parametrize("want", [NAN, INF, -INF, 1.0])
def test_nan_and_infinity_match_only_themselves(got, want):
    assert bool(judge(tile([got, 2]), [want, 2], 0.5)) == (str(got) == str(want))


def test_an_expected_infinity_does_not_widen_the_tolerance():
    assert judge(tile([INF, 2]), [INF, 1]).first == (1,)


def test_integers_must_be_equal():
    assert not judge(tile([10**9 + 1], dtype=np.int32), [10**9])
    assert not judge(tile([2**62 + 1], dtype=np.int64), [2**62])


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_16_bit_tiles_are_allowed_their_rounding(dtype):
    exact = np.random.default_rng(0).normal(size=100)
    right, wrong = (replace(tile(exact * gain, dtype=dtype), expected=exact) for gain in (1, 1.03))
    assert check_own_references({"t": right})
    assert not check_own_references({"t": wrong})


def test_the_first_wrong_element_and_the_region_are_named():
    got = np.ones((8, 8))
    got[2:4, 5] = 3
    check = judge(tile(got), np.ones((8, 8)))
    assert (check.status, check.wrong, check.first, check.error) == ("wrong", 2, (2, 5), 2)
    assert "(all in rows 2-3, column 5), first at row 2, column 5: got 3, expected 1" in check.message


def test_an_unwritten_zero_is_neither_right_nor_wrong():
    check = judge(tile([1, 0, 0], [True, False, False]), [1, 0, 5])
    assert (check.status, check.wrong, check.unwritten, check.first) == ("unwritten", 0, 2, (1,))


def test_wrong_and_unwritten_are_counted_apart():
    check = judge(tile([0, 9], [False, True]), [1, 2])
    assert (check.status, check.wrong, check.unwritten, check.first) == ("wrong", 1, 1, (1,))


def test_a_reference_run_says_what_must_stay_unwritten():
    reference = tile([1, 0], [True, False])
    assert judge(tile([1, 0], [True, False]), reference)
    assert "expected no write" in judge(tile([1, 0]), reference).message


def test_a_slot_that_ends_early_has_an_unwritten_tail():
    check = judge(tile(np.ones(6), typed=False), np.ones((2, 4)))
    assert (check.status, check.unwritten, check.first) == ("unwritten", 2, (1, 2))


@pytest.mark.parametrize("shape", [(4, 2), (2, 3), (9,)])
def test_another_shape_fails(shape):
    assert judge(tile(np.ones((2, 4))), np.ones(shape)).status == "shape"


def test_a_slot_longer_than_its_reference_fails():
    assert judge(tile(np.ones(5), typed=False), np.ones(4)).status == "shape"


@pytest.mark.parametrize("dtype", [np.int32, np.float16, np.uint8])
def test_a_slot_is_read_as_its_references_type(dtype):
    words = np.array([1, 2, 3, 0], dtype).view(np.float32)
    assert judge(tile(words, typed=False), np.array([1, 2, 3, 0], dtype))
    assert judge(tile(words, typed=False), np.array([1, 2, 4, 0], dtype)).first == (2,)


@pytest.mark.parametrize("bad", [-1, NAN, INF])
def test_an_absurd_tolerance_is_refused(bad):
    with pytest.raises(simt.SimtError, match="cannot be a tolerance"):
        Tolerance(bad)
