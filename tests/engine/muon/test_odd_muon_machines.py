"""Whatever its sizes and widths, a Muon machine ends, stays inside its rings, and computes the same."""

import numpy as np
import pytest

import simt
from simt.engine.session import Session
from simt.engine.state.muon.caches import CACHE_RING
from simt.engine.state.muon.lsu import BANK_RING
from simt.engine.state.muon.pipeline import FORMATS, GROUPS, PIECE_RING
from simt.launch.options import RunOptions
from simt.target.config import load_config
from simt.target.config.schema import KEYS
from simt.target.config.unused import unused_keys
from tests.helpers.muon_programs import assemble
from tests.helpers.odd_configs import extremes, odd_config
from tests.helpers.programs import INPUT, OUTPUT

PARTS = (
    "fetch",
    "station",
    "alu",
    "fpu",
    "sfu",
    "lsu",
    "coalescer",
    "l1i",
    "l1d",
    "bus",
    "cluster_cache",
    "l2",
)
SIZES = [
    key
    for key in KEYS
    if key.partition(".")[0] in (*PARTS, "dram", "smem", "barrier")
    and not key.endswith(("scope", "smem.size_kib", "window_kib"))
]
UNUSED = [key for key, _ in unused_keys(SIZES, load_config("muon"))]
USED = [key for key in SIZES if key not in UNUSED]
SHAPES = {"clusters": (1, 1, 3), "cores": (1, 2, 3), "warps": (1, 3, 8, 32), "lanes": (1, 3, 8, 16, 32)}
STRIDES = (0, 4, 12, 64, 4096)
SOURCE = np.random.default_rng(0).integers(2**24, size=1 << 14, dtype=np.uint32)


def _program(config):
    """Every unit and both memories, in the seven registers that each of 32 warps can have."""
    rounds = (
        f"""li t0, {stride}; mul t0, t0, s0; andi t0, t0, {SOURCE.nbytes - 1}; slli t1, s0, 2
        lw.global a0, {INPUT}(t0); lw.global a1, {INPUT}(t0); sw.global zero, {INPUT + SOURCE.nbytes}(t0)
        lw.shared a2, 0x10000(t0); sw.shared zero, 0x10000(t0); sw.shared a0, 0(t1); fence.s
        lw.shared a2, 0(t1); add s3, s3, a1; add s3, s3, a2
        fadd.s t0, s0, s0; flt.s t1, s0, s0; fcvt.s.w a0, s0; fmin.h a1, s0, s0; fmul.h a2, s0, s0
        fexp.h t0, zero; fdiv.s t1, s0, s0; fdiv.h a0, s0, s0
        andi a1, s0, 1; vx_split a1; lw.global a2, {INPUT}(zero); vx_join
        li t1, {config["cores"] * config["warps"]}; vx_bar zero, t1; {"fence" if number % 2 else "fence.i"}"""
        for number, stride in enumerate(STRIDES)
    )
    return assemble(f"""spawn {config["warps"]}, all; all: csrr s0, mhartid; li s3, 0; {";".join(rounds)}
        slli t1, s0, 2; sw.global s3, {OUTPUT}(t1); fence""")


def _rings(machine):
    """How much each holds, and how much it can."""
    for number in range(machine.cluster_count):
        own = machine.clusters[number].muon
        yield own.banks.replied - own.banks.returned, BANK_RING
        yield own.cache.replied - own.cache.replies_taken, CACHE_RING
        for link in (own.requests, own.answers, own.receipts):
            yield link.pushed - link.popped, link.mask + 1
        for link in (own.uplinks[index] for index in range(2 * machine.cores_per_cluster)):
            yield link.pushed - (link.sent if link.depth else link.returned), link.mask + 1
    for core in (machine.cores[0], machine.cores[machine.core_count - 1]):
        pipeline, warp = core.muon, core.warps[0].muon
        yield 0, pipeline.free_count
        yield pipeline.front.fetched - pipeline.front.answered, machine.muon.fetch_mask + 1
        yield warp.renamed - warp.admitted, machine.muon.buffer_mask + 1
        yield pipeline.data.refused - pipeline.data.retried, CACHE_RING
        for part in (pipeline.fpu.slices[index] for index in range(GROUPS * FORMATS)):
            yield part.pushed - part.popped, PIECE_RING


def check_machine(config, jitter=None, looks=10):
    """Returns the cycles."""
    session = Session(config, _program(config), RunOptions(max_cycles=10**9, jitter=jitter))
    session.memory.write(INPUT, SOURCE.tobytes())
    for cycle in np.geomspace(3000, 100_000, looks):
        session.advance(int(cycle))
        assert all(0 <= held <= room for held, room in _rings(session._state))
    outcome = session.finish()
    assert outcome.status == "ok", (outcome.message, dict(config))
    harts = np.arange(config["clusters"] * config["cores"] * config["warps"] * config["lanes"])
    expected = sum(2 * SOURCE[harts * stride // 4 % len(SOURCE)] for stride in STRIDES)
    assert session.memory.read(OUTPUT, 4 * len(harts)).view(np.uint32).tolist() == expected.tolist()
    return outcome.cycles


def _can_be_timed(config):
    sizes = config["cluster_cache.size_kib"], config["l2.size_kib"]
    return all(sizes) and config["cluster_cache.line_bytes"] <= config["l2.line_bytes"]


def odd_machines(seeds):
    for seed in seeds:
        config = odd_config("muon-ideal" if seed % 3 else "muon", seed, USED, SHAPES)
        if _can_be_timed(config):
            yield config, seed if seed % 2 else None


def test_each_key_at_each_end_of_its_range():
    for key in (*USED, "clusters", "cores", "warps", "lanes"):
        for value in extremes(key):
            if _can_be_timed(config := load_config("muon", {"warps": 2, key: value})):
                check_machine(config, looks=0)


def test_odd_machines_with_and_without_jitter():
    for config, jitter in odd_machines(range(24)):
        check_machine(config, jitter)


def test_keys_that_are_noted_as_unused_leave_the_cycles_alone():
    cycles = check_machine(load_config("muon"), looks=0)
    for end in (0, -1):
        settings = {key: extremes(key)[end] for key in UNUSED} | {"smem.banks": 2}
        assert check_machine(load_config("muon", settings), looks=0) == cycles


@pytest.mark.parametrize(
    "settings", [{"cluster_cache.size_kib": 0}, {"l2.size_kib": 0}, {"l2.line_bytes": 16}]
)
def test_a_machine_that_cannot_be_timed_still_runs_untimed(settings):
    config, program = load_config("muon", settings), assemble("li a0, 1")
    with pytest.raises(simt.SimtError, match="--functional"):
        Session(config, program, RunOptions())
    assert Session(config, program, RunOptions(functional=True)).finish().status == "ok"
