"""The warp-specialised attention kernel, against attention written out in fp64."""

import ml_dtypes
import numpy as np
import pytest

import simt
from tests.kernels.test_flash_attention import attention, operands
from tests.lang.kernels import run_strictly

# Five trips for each ring of two, in three blocks of which the last has work for one consumer only.
SMALL = {"seqlen": 37, "heads": 1, "head_dim": 32, "tile_q": 8, "tile_k": 8, "buffers": 2, "dumps": False}


def run(**options):
    return run_strictly("prefill_specialised", **{"config": "virgo-flash", **options})


@pytest.mark.parametrize(
    ("sizes", "params", "machine"),
    [
        ((1, 101, 101, 1, 1, 128), {"dump_block": 1}, {}),
        ((1, 1, 1, 1, 1, 128), {}, {}),
        ((2, 19, 43, 4, 2, 32), {"tile_q": 8, "tile_k": 16, "dump_block": 7}, {"settings": {"clusters": 3}}),
        ((1, 50, 13, 2, 1, 32), {"tile_q": 8, "dump_block": 2}, {}),  # two blocks of each head see no key
        ((1, 20, 30, 1, 1, 128), {"causal": False, "scale": 4.0, "buffers": 3}, {"config": "radiance"}),
    ],
)
def test_it_is_attention_to_within_the_rounding_of_bf16(sizes, params, machine):
    inputs = {name: x.astype(ml_dtypes.bfloat16) for name, x in operands(*sizes).items()}
    result = run(inputs=inputs, params=params, **machine)
    o, lse = attention(
        **inputs, causal=params.get("causal", True), scale=params.get("scale", sizes[-1] ** -0.5)
    )
    # Each element is within half a unit in its own last place, apart from what the fp32 sums lose.
    np.testing.assert_allclose(np.float64(result.tiles["o"]), o, rtol=2**-8, atol=1e-4)
    result.assert_tile("lse", lse, tolerance=1e-4)
    assert len(result.checks) == 14
    assert not result.notes


@pytest.fixture(scope="module")
def small():
    return run(params=SMALL)


def assert_same(one, other):
    for name in ("o", "lse"):
        assert one.tiles[name].tobytes() == other.tiles[name].tobytes()


@pytest.mark.parametrize("options", [{"jitter": 1}, {"jitter": 2}, {"functional": True}])
def test_timing_changes_no_bit(small, options):
    assert_same(run(params=SMALL, **options), small)


def test_overlap_saves_cycles_and_changes_no_bit(small):
    serial = run(params=SMALL | {"buffers": 1, "overlap": False})
    assert_same(serial, small)
    assert small.cycles < serial.cycles


def test_a_layout_saves_conflicts_and_changes_no_bit():
    one_trip = {"seqlen": 96, "seqlen_k": 32, "heads": 1, "causal": False, "dumps": False}
    plain, *others = (run(params=one_trip | {"layout": each}) for each in ("row", "padded", "swizzled"))
    for other in others:
        assert_same(other, plain)
        assert other.counters["smem"]["lane_conflict_cycles"] < plain.counters["smem"]["lane_conflict_cycles"]


def test_the_dma_loads_no_masked_tile(small):
    queries, keys = 37, 16 + 32 + 37  # that each of the blocks sees
    assert small.counters["gemmini"]["dma_bytes_read"] == (queries + 2 * keys) * 32 * 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"config": "virgo-fp16"}, "fp32 Gemmini unit"),
        ({"settings": {"warps": 2}}, "3 warps on each core"),
        ({"params": {"head_dim": 24}}, "head_dim cannot be 24"),
        ({"params": {"heads": 3, "kv_heads": 2}}, "cannot share"),
        ({"params": {"buffers": 0}}, "buffers cannot be 0"),
        ({"params": {"tile_q": 128}}, "KiB of shared memory"),
        ({"params": {"consumer_warps": 16}}, "consumer_warps cannot be 16"),
        (
            {"inputs": {**operands(1, 2, 2, 1, 1, 16), "v": np.full((1, 2, 1, 16), np.inf)}},
            r"v\[0, 0, 0, 0\]",
        ),
    ],
)
def test_what_cannot_run_is_refused(options, cause):
    with pytest.raises(simt.SimtError, match=cause):
        run(**options)
