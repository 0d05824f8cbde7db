"""Whatever the keys of the memory system say, a run ends, and computes the same."""

import numpy as np
import pytest

import simt
from simt.engine.session import Session
from simt.launch.options import RunOptions
from simt.target.config import load_config
from simt.target.config.schema import KEYS
from tests.helpers import programs
from tests.helpers.odd_configs import extremes, odd_config
from tests.helpers.programs import INPUT, OUTPUT

PARTS = ("lsu", "coalescer", "l1i", "l1d", "bus", "cluster_cache", "l2", "dram")
MEMORY_KEYS = [key for key in KEYS if key.partition(".")[0] in PARTS] + [
    *("smem.latency_cycles", "smem.response_queue", "smem.device_cycles", "smem.unaligned", "smem.arbiter"),
    *("fpu.slots", "fpu.divide_stages", "fpu.divide_interval_cycles", "fpu.divide_lanes"),
]
SHAPES = {"clusters": (1, 2, 3), "cores": (1, 2, 3), "warps": (1, 3, 8), "lanes": (1, 3, 8, 16, 32)}
STRIDES = (0, 4, 12, 32, 256, 4096)
SOURCE = np.random.default_rng(0).integers(2**24, size=1 << 14, dtype=np.uint32)
LONG_ENOUGH = 10**12


def _traffic():
    """At each stride every hart loads and stores, with no wait between. It adds up what it has loaded."""
    rounds = (
        f"""li t0, {stride}; mul t0, t0, s0; and t0, t0, s4; add t1, t0, s1; add t2, t0, s2
        lw a0, 0(t1); lw a1, 0(t1); sw zero, 0(t2);
        li t3, SHARED; add t3, t3, s5; sw s0, 0(t3); lw a3, 0(t3); lw a2, 0(t2)
        sw zero, 0(t2); fdiv.s f1, f0, f0; fsqrt.s f2, f0; fadd.s f3, f0, f0
        fence; add s3, s3, a0; add s3, s3, a1; add s3, s3, a2"""
        for stride in STRIDES
    )
    return f"""csrr s0, mhartid; slli s5, s0, 2; li s3, 0; li s4, {SOURCE.nbytes - 1}
        li s1, {INPUT}; li s2, {INPUT + SOURCE.nbytes}
        {";".join(rounds)}
        li t0, {OUTPUT}; add t0, t0, s5; sw s3, 0(t0); fence"""


def _program():
    return programs.assemble(f"csrr t0, 0xfc1; la t1, all; wspawn t0, t1; all: lanes -1; {_traffic()}")


def _check_traffic(config, jitter=None):
    session = Session(config, _program(), RunOptions(max_cycles=LONG_ENOUGH, jitter=jitter))
    session.memory.write(INPUT, SOURCE.tobytes())
    outcome = session.finish()
    assert outcome.status == "ok", (outcome.message, dict(config))
    harts = np.arange(config["clusters"] * config["cores"] * config["warps"] * config["lanes"])
    expected = sum(2 * SOURCE[harts * stride // 4 % len(SOURCE)] for stride in STRIDES)
    assert session.memory.read(OUTPUT, 4 * len(harts)).view(np.uint32).tolist() == expected.tolist()


@pytest.mark.parametrize("base", ["virgo-flash", "vortex"])
def test_each_key_at_each_end_of_its_range(base):
    for key in MEMORY_KEYS:
        for value in extremes(key):
            _check_traffic(load_config(base, {"cores": 2, "warps": 2, key: value}))


@pytest.mark.parametrize("base", ["radiance", "virgo-flash-ideal", "vortex"])
def test_odd_machines_with_and_without_jitter(base):
    for seed in range(25):
        _check_traffic(odd_config(base, seed, MEMORY_KEYS, SHAPES), jitter=seed if seed % 2 else None)


@pytest.mark.parametrize("seed", range(6))
def test_gemmini_s_dma_on_odd_machines(seed):
    config = odd_config("virgo-hopper", seed, MEMORY_KEYS, {"gemmini.dma_requests": (1, 16, 64)})
    params = {"style": "virgo", "n": 128}
    run = simt.run("gemm", params=params, config=config, max_cycles=LONG_ENOUGH, jitter=seed % 2 or None)
    run.assert_ok()
