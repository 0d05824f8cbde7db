import numpy as np
import pytest

import simt

MACHINES = {"volta": "virgo-fp16", "ampere": "virgo-fp16", "hopper": "virgo-hopper", "virgo": "virgo-hopper"}
every_style = pytest.mark.parametrize("style", MACHINES)


def run(style, n, **options):
    """Small integers make every rounding exact, so one misplaced element shows."""
    a, b = np.random.default_rng(n).integers(-2, 3, (2, n, n)).astype(np.float16)
    inputs = {"a": a, "b": b}
    result = simt.run("gemm", config=MACHINES[style], params={"style": style}, inputs=inputs, **options)
    result.assert_ok()
    np.testing.assert_array_equal(result.tiles["c"], a.astype(np.float32) @ b.astype(np.float32))
    return result


@pytest.mark.parametrize(
    ("style", "mib", "least"),
    [("volta", 6, 0.45), ("ampere", 6, 0.5), ("hopper", 4, 0.6), ("virgo", 2.25, 0.6)],
)
def test_shared_memory_traffic_is_the_papers(style, mib, least):
    result = run(style, 256, strict=True)
    assert result.counters["smem"]["bytes_read"] == mib * 2**20
    assert least < 256**3 / 256 / result.marked_cycles < 1


@every_style
def test_the_sanitizer_finds_nothing_when_timing_is_shaken(style):
    run(style, 128, sanitize=True, jitter=1)


@every_style
def test_an_odd_number_of_steps_is_shared_among_clusters(style):
    run(style, 384, strict=True, functional=True, settings={"clusters": 2})


@every_style
def test_the_product_does_not_depend_on_memory_being_quick(style):
    run(style, 128, settings={"dram.latency_cycles": 2000, "clusters": 3})


@pytest.mark.parametrize("style", ["ampere", "hopper", "virgo"])
def test_the_dma_styles_run_in_another_cisc_generation(style):
    run(style, 128, settings={"gemmini.cisc_generation": 2, "smem.size_kib": 256})


@pytest.mark.parametrize(("config", "style"), [("virgo-fp16", "volta"), ("virgo-hopper", "hopper")])
def test_the_default_style_follows_the_machine(config, style):
    assert simt.build("gemm", config=config) == simt.build("gemm", config=config, params={"style": style})


@pytest.mark.parametrize(
    ("config", "params", "settings", "words"),
    [
        ("radiance", {}, {}, "--config virgo-fp16 .*--config virgo-hopper"),
        ("virgo-hopper", {"style": "volta"}, {}, "--config virgo-fp16"),
        ("virgo-flash", {"style": "ampere"}, {}, "--config virgo-fp16"),
        ("virgo-fp16", {"style": "hopper"}, {}, "--config virgo-hopper"),
        ("virgo-flash", {"style": "virgo"}, {}, "--config virgo-hopper"),
        ("virgo-fp16", {}, {"cores": 4}, "64 warps"),
        ("virgo-fp16", {}, {"smem.size_kib": 64}, "128 KiB"),
        ("virgo-hopper", {}, {"gemmini.units": 0}, "Gemmini unit"),
        ("virgo-hopper", {"n": 192}, {}, "multiple of 128"),
        ("virgo-hopper", {"style": "kepler"}, {}, "volta, ampere, hopper, virgo"),
    ],
)
def test_what_cannot_run_is_refused_with_a_cure(config, params, settings, words):
    with pytest.raises(simt.SimtError, match=words):
        simt.run("gemm", config=config, params=params, settings=settings)


def test_a_run_records_the_style_that_was_chosen():
    run = simt.run("gemm", config="virgo-hopper", params={"n": 128}, stop_at=1)
    assert run.params == {"n": 128, "style": "hopper"}
