import numpy as np
import pytest

import simt

STAGES = ["s", "row_max", "p", "row_sum", "o_before_pv", "o_after_pv"]


def run(params, **options):
    result = simt.run("flash_attention_cpp", params=params, strict=True, **options)
    result.assert_ok()
    return result


@pytest.mark.parametrize(("seqlen", "dump_tile", "passes"), [(64, 0, ["first"]), (192, 2, ["first", "last"])])
def test_every_stage_matches_its_reference(seqlen, dump_tile, passes):
    result = run({"seqlen": seqlen, "dump_tile": dump_tile})
    assert list(result.checks) == [f"{stage}_{which}" for which in passes for stage in STAGES] + ["o"]


def test_it_is_true_attention_with_logits_in_the_hundreds():
    rng = np.random.default_rng(0)
    q, k, v = (rng.standard_normal((128, 64)).astype(np.float32) * scale for scale in (10, 10, 1))
    logits = np.einsum("id,jd->ij", q, k, dtype=np.float64) / 8
    weights = np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))
    assert logits.max() > 200
    result = run({"dumps": False}, inputs={"q": q, "k": k, "v": v}, functional=True)
    assert list(result.tiles) == ["o"]
    result.assert_tile("o", weights @ v, tolerance=1e-4)


@pytest.mark.parametrize("settings", [{"clusters": 2}, {"cores": 8}, {"cores": 2, "warps": 16}], ids=str)
def test_other_machines_with_32_warps(settings):
    assert run({"seqlen": 192, "dump_tile": 1}, settings=settings, functional=True).checks["o"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"params": {"seqlen": 100}}, "multiple of 64"),
        ({"params": {"dump_tile": 2}}, "0 to 1"),
        ({"settings": {"cores": 1}}, "32 warps"),
    ],
)
def test_what_it_cannot_do_is_refused(options, message):
    with pytest.raises(simt.SimtError, match=message):
        simt.run("flash_attention_cpp", **options)
