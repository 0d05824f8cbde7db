"""Counts are worked out by hand from the programs, and ceilings from the descriptions of the machines."""

from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

import simt
from simt.cli import main
from tests.helpers.muon_programs import elf
from tests.helpers.staged import run_body

STORED = Path(__file__).parents[1] / "stored"


def parts(run):
    roofline = run.profile.roofline
    return {each.name: each for each in (*roofline.compute, *roofline.memory)}


def run_on_muon(folder, body, **options):
    (folder / "k.elf").write_bytes(elf(body))
    return simt.run(folder / "k.elf", **{"config": "muon", "settings": {"cores": 1}, **options})


def all_warps(body, trips):
    """Every lane of every warp repeats `body`. a0 is its own word of shared memory."""
    return f"""
        li t0, 8; la t1, work; wspawn t0, t1
    work:
        li t0, -1; tmc t0; csrr t0, 0xcc0; slli t0, t0, 2; li a0, 0xff000000; add a0, a0, t0
        li s0, {trips}
    again:
        .rept 16; {body}; .endr
        addi s0, s0, -1; bnez s0, again
    """


@pytest.mark.parametrize("config", ["radiance", "vortex"])
def test_operations_and_bytes_are_those_counted_by_hand(tmp_path, config):
    body = """
        li t0, 7; tmc t0; csrr t0, 0xcc0; slli t0, t0, 2; li a0, 0xff000000; add a0, a0, t0
        fadd.s f1, f0, f0; fmul.s f2, f0, f0; fmadd.s f3, f0, f0, f0; fnmsub.s f4, f0, f0, f0
        fmax.s f5, f0, f0; fdiv.s f5, f0, f0; fcvt.w.s t1, f0
        sw t0, 0(a0); lw t1, 0(a0); lw t2, 0(a0); add t1, t1, t2
        li a1, 0xa0000000; lw t1, 0(a1); lw t2, 1024(a1); lw t3, 1028(a1); add t1, t1, t2; add t1, t1, t3
    """  # 24 instructions with the last tmc, which are two lines of code
    run = run_body(tmp_path, body, config=config)
    found, roofline = parts(run), run.profile.roofline
    assert found["fpu"].amount == roofline.operations == 3 * (1 + 1 + 2 + 2)
    assert found["smem"].amount == 3 * 3 * 4
    assert found["dram"].amount == (2 + 2) * 64
    assert roofline.intensity(found["smem"]) == 18 / 36
    assert roofline.rate == 18 / run.cycles and roofline.peak == pytest.approx(2 * 8)


def test_muons_fpu_takes_twice_as_many_lanes_of_bf16(tmp_path):
    def fpu(body):
        return parts(run_on_muon(tmp_path, f"addi t0, zero, -1; vx_tmc t0; {body}"))["fpu"]

    wide, narrow = "fadd.s a0, zero, zero", "fadd.h a1, zero, zero"
    assert (fpu(wide).amount, fpu(wide).peak) == (16, 2 * 8)
    assert (fpu(narrow).amount, fpu(narrow).peak) == (16, 2 * 16)
    assert fpu(f"{wide}; {narrow}").peak == pytest.approx(32 / (1 + 0.5))


# Two channels of DDR3-1333 give more than the 32 bytes that reach the L2 in a cycle.
CEILINGS = {
    "radiance": {"fpu": 64, "tensor": 128, "gemmini": 256, "dram": 32, "smem": 128},
    "virgo-flash": {"fpu": 64, "tensor": 128, "gemmini": 128, "dram": 32, "smem": 128},
    "virgo-flash-ideal": {"fpu": 64, "tensor": 128, "gemmini": 128, "dram": 32, "smem": 128},
    "virgo-fp16": {"fpu": 128, "tensor": 512, "gemmini": 512, "dram": 32, "smem": 256},
    "virgo-hopper": {"fpu": 64, "tensor": 512, "gemmini": 512, "dram": 32, "smem": 128},
    "vortex": {"fpu": 16, "dram": 64, "smem": 32},
    "muon": {"fpu": 32, "mx": 512, "dram": 8, "smem": 64},
    "muon-ideal": {"fpu": 32, "mx": 512, "dram": 8, "smem": 64},
    "muon-tapeout": {"fpu": 64, "mx": 1024, "dram": 8, "smem": 128},
}


@pytest.mark.parametrize("config", simt.catalog()["configs"])
def test_each_machines_ceilings(tmp_path, config):
    if config.startswith("muon"):
        run = run_on_muon(tmp_path, "", config=config, settings={})
    else:
        run = run_body(tmp_path, "", config=config, cores=simt.load_config(config)["cores"])
    assert {name: part.peak for name, part in parts(run).items()} == CEILINGS[config]


@pytest.mark.parametrize("config", ["radiance", "vortex"])
@pytest.mark.parametrize(
    ("part", "body"),
    [
        ("fpu", "fmadd.s f1, f0, f0, f0; fmadd.s f2, f0, f0, f0; fmadd.s f3, f0, f0, f0"),
        ("smem", "lw t1, 0(a0); lw t2, 0(a0); lw t3, 0(a0)"),
    ],
)
def test_a_loop_of_one_thing_comes_near_its_ceiling(tmp_path, config, part, body):
    roofline = run_body(tmp_path, all_warps(body, 40), config=config).profile.roofline
    assert roofline.bound.name == part and 0.6 < roofline.bound.share <= 1
    assert f"bound by {roofline.bound.title}" in str(roofline)


def test_slow_channels_bound_a_kernel_that_streams():
    run = simt.run("vector_add", params={"n": 4096}, settings={"dram.line_cycles": 64})
    dram = run.profile.roofline.bound
    assert (dram.name, dram.peak) == ("dram", 2 * 64 / 64) and 0.8 < dram.share <= 1
    assert dram.amount == pytest.approx(3 * 4 * 4096, rel=0.1)  # a store to part of a line fetches it
    assert run.counters["utilisation"]["dram"] == round(dram.share, 4)


def test_the_utilisation_of_dram_counts_the_path_to_the_l2():
    run = simt.run("vector_add", params={"n": 4096}, settings={"dram.width_bytes": 4})
    assert run.counters["utilisation"]["dram"] > 0.75 and run.bottleneck.startswith("DRAM is the limit")


def test_what_a_run_does_not_record_is_not_guessed(tmp_path):
    released = simt.open_run(STORED / "run")
    assert (parts(released)["dram"].amount, parts(released)["dram"].peak) == (2 * 64, None)
    assert released.profile.roofline.bound is None
    assert "does not record 'dram.model'" in CliRunner().invoke(main, ["profile", str(STORED / "run")]).output

    run = run_body(tmp_path, "")
    lacking = replace(run, counters={name: each for name, each in run.counters.items() if name != "smem"})
    assert parts(lacking)["smem"].amount is None and "'smem'" in str(lacking.profile.roofline)

    mixed = simt.run(tmp_path / "kernel.S", config="vortex", settings={"l1i.line_bytes": 32})
    assert parts(mixed)["dram"].amount is None and "differ in size" in str(mixed.profile.roofline)
