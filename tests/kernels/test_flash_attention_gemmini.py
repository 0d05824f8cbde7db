"""Attention on the systolic array, against attention written out in fp64."""

import numpy as np
import pytest

import simt
from tests.kernels.test_flash_attention import attention, operands
from tests.lang.kernels import run_strictly

KERNEL, MACHINE = "flash_attention_gemmini", "virgo-flash"


@pytest.mark.parametrize(
    ("sizes", "params", "options"),
    [
        ((2, 70, 139, 4, 2, 32), {"causal": True, "dump_block": 3}, {"settings": {"clusters": 2}}),
        ((1, 150, 20, 1, 1, 64), {"causal": True, "dump_block": 2}, {}),  # two blocks see no key
        ((1, 33, 140, 1, 1, 128), {"scale": 9.0}, {}),  # logits in the hundreds
        ((1, 1, 1, 1, 1, 64), {}, {"settings": {"cores": 2, "warps": 4}}),
        ((1, 40, 72, 1, 1, 64), {"causal": True}, {"config": "radiance", "functional": True}),
    ],
)
def test_it_is_attention(sizes, params, options):
    inputs = operands(*sizes)
    run = run_strictly(KERNEL, inputs=inputs, params=params, **{"config": MACHINE} | options)
    o, lse = attention(**inputs, causal=params.get("causal"), scale=params.get("scale", sizes[-1] ** -0.5))
    run.assert_tile("o", o, tolerance=1e-4)
    run.assert_tile("lse", lse, tolerance=1e-4)
    assert len(run.checks) == 14


def test_a_nan_reaches_its_own_row_and_no_other():
    inputs = operands(1, 16, 16, 1, 1, 32)
    inputs["q"][0, 3, 0, 5] = np.nan
    o = simt.run(KERNEL, config=MACHINE, inputs=inputs, params={"dumps": False, "tile_q": 8}).tiles["o"]
    assert np.isnan(o[0, :, 0]).any(axis=1).tolist() == [row == 3 for row in range(16)]


def test_timing_changes_no_tile():
    params = {"seqlen": 44, "tile_q": 16, "tile_k": 16, "head_dim": 32, "dump_iterations": "0,1,last"}
    plain = run_strictly(KERNEL, config=MACHINE, params=params)
    for seed in (1, 2):
        shaken = run_strictly(KERNEL, config=MACHINE, params=params, jitter=seed)
        assert shaken.cycles != plain.cycles
        assert all(np.array_equal(shaken.tiles[name], tile) for name, tile in plain.tiles.items())


def test_the_array_does_both_products_and_is_busier_than_in_the_paper():
    run = simt.run(KERNEL, config=MACHINE, params={"seqlen": 128, "seqlen_k": 1024, "dumps": False})
    run.assert_ok()
    macs = 2 * 128 * 1024 * 64
    assert run.counters["gemmini"]["macs"] == macs
    assert macs / (64 * run.cycles) > 0.657


@pytest.mark.parametrize(
    ("config", "params", "message"),
    [
        ("vortex", {}, "--config virgo-flash"),
        ("virgo-fp16", {}, "--config virgo-flash"),
        (MACHINE, {"head_dim": 20}, "head_dim cannot be 20"),
        (MACHINE, {"tile_q": 128, "tile_k": 8}, "does not fit the accumulator"),
        (MACHINE, {"heads": 3, "kv_heads": 2}, "cannot share"),
    ],
)
def test_what_the_array_does_not_suit_is_refused(config, params, message):
    with pytest.raises(simt.SimtError, match=message):
        simt.run(KERNEL, config=config, params=params)
