"""Whatever the keys of the memory system say, a run ends, and computes the same."""

import random

import numpy as np
import pytest

import simt
from simt.engine.session import Session
from simt.launch.options import RunOptions
from simt.target.config import load_config
from simt.target.config.schema import KEYS
from simt.target.keys import Choice, Flag
from tests.helpers import muon_programs, programs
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


def _traffic(load, store, shared, divide):
    """At each stride every hart loads and stores, with no wait between. It adds up what it has loaded."""
    rounds = (
        f"""li t0, {stride}; mul t0, t0, s0; and t0, t0, s4; add t1, t0, s1; add t2, t0, s2
        {load} a0, 0(t1); {load} a1, 0(t1); {store} zero, 0(t2); {shared}; {load} a2, 0(t2)
        {store} zero, 0(t2); {divide}; fence; add s3, s3, a0; add s3, s3, a1; add s3, s3, a2"""
        for stride in STRIDES
    )
    return f"""csrr s0, mhartid; slli s5, s0, 2; li s3, 0; li s4, {SOURCE.nbytes - 1}
        li s1, {INPUT}; li s2, {INPUT + SOURCE.nbytes}
        {";".join(rounds)}
        li t0, {OUTPUT}; add t0, t0, s5; {store} s3, 0(t0); fence"""


def _program(config):
    if config["isa"] == "muon":
        shared = "sw.shared s0, 0(s5); lw.shared a3, 0(s5)"
        body = _traffic("lw.global", "sw.global", shared, "fdiv.s a4, s0, s0; fdiv.h a5, s0, s0")
        return muon_programs.assemble(f"spawn {config['warps']}, all; all: {body}")
    shared = "li t3, SHARED; add t3, t3, s5; sw s0, 0(t3); lw a3, 0(t3)"
    body = _traffic("lw", "sw", shared, "fdiv.s f1, f0, f0; fsqrt.s f2, f0; fadd.s f3, f0, f0")
    return programs.assemble(f"csrr t0, 0xfc1; la t1, all; wspawn t0, t1; all: lanes -1; {body}")


def _extremes(name):
    key = KEYS[name]
    if isinstance(key, Flag):
        return False, True
    return key.choices if isinstance(key, Choice) else (key.low, key.high)


def _odd_config(base, seed, shapes):
    """Some keys at an end of their range, or at a small value."""
    rng = random.Random(seed)
    while True:
        settings = {key: rng.choice(values) for key, values in shapes.items()}
        for key in rng.sample(MEMORY_KEYS, rng.choice([3, 10, 30])):
            small = [value for value in (2, 3, 4, 32, 64) if KEYS[key].parse(value) is not None]
            ends = _extremes(key)[: 1 if key.endswith(("_cycles", "_clocks")) else None]  # long ones are slow
            settings[key] = rng.choice([*ends * 3, *small])
        try:
            return load_config(base, settings)
        except simt.SimtError:
            continue  # the values break a rule


def _check_traffic(config, jitter=None):
    session = Session(config, _program(config), RunOptions(max_cycles=LONG_ENOUGH, jitter=jitter))
    session.memory.write(INPUT, SOURCE.tobytes())
    outcome = session.finish()
    assert outcome.status == "ok", (outcome.message, dict(config))
    harts = np.arange(config["clusters"] * config["cores"] * config["warps"] * config["lanes"])
    expected = sum(2 * SOURCE[harts * stride // 4 % len(SOURCE)] for stride in STRIDES)
    assert session.memory.read(OUTPUT, 4 * len(harts)).view(np.uint32).tolist() == expected.tolist()


@pytest.mark.parametrize("base", ["virgo-flash", "vortex", "muon"])
def test_each_key_at_each_end_of_its_range(base):
    for key in MEMORY_KEYS:
        for value in _extremes(key):
            _check_traffic(load_config(base, {"cores": 2, "warps": 2, key: value}))


@pytest.mark.parametrize("base", ["radiance", "virgo-flash-ideal", "vortex", "muon"])
def test_odd_machines_with_and_without_jitter(base):
    for seed in range(25):
        _check_traffic(_odd_config(base, seed, SHAPES), jitter=seed if seed % 2 else None)


@pytest.mark.parametrize("seed", range(6))
def test_gemmini_s_dma_on_odd_machines(seed):
    config = _odd_config("virgo-hopper", seed, {"gemmini.dma_requests": (1, 16, 64)})
    params = {"style": "virgo", "n": 128}
    run = simt.run("gemm", params=params, config=config, max_cycles=LONG_ENOUGH, jitter=seed % 2 or None)
    run.assert_ok()
