"""Muon binaries as a user meets them: files, refusals, and every tool."""

import json

import ml_dtypes
import numpy as np
import pytest
from click.testing import CliRunner

import simt
from simt.cli import main
from tests.helpers.muon_programs import CODE, assemble, elf, fused_elf

GPU = 0x1_0000_0000
HOST = (0x8000_0000, b"\x13\0\0\0" * 4, 5)
# Each core doubles the bf16s that it finds at the start of shared memory, into its own row of C.
DOUBLE = """
    csrr a0, lane_id; slli a0, a0, 1; csrr a1, core_id; slli a1, a1, 5; add a1, a1, a0
    lh.shared t38, 0(a0); fadd.h t38, t38, t38; sh.shared t38, 0x100(a1); sh.global t38, 0x40000000(a1)
    fence; barrier 0, 2; tohost zero
"""
X = np.arange(16).astype(ml_dtypes.bfloat16)
TWICE = np.tile(2 * np.arange(16), (2, 1)).astype(ml_dtypes.bfloat16)
MENDED = {"defects.lost_bytes": False, "defects.false_sharing": False}  # it stores halves, in one line
OPTIONS = {
    "config": "muon",
    "settings": MENDED,
    "loads": {"shared": X},
    "dumps": {"c": "0x40000000:bf16:2x16"},
}


@pytest.fixture
def write(tmp_path):
    def write(data, name="kernel.elf"):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return write


FILES = {
    "kernel.elf": elf(DOUBLE),
    "no_entry.elf": elf(DOUBLE, entry=0),
    "kernel.bin": assemble(DOUBLE).image,
    "kernel.soc.elf": fused_elf([HOST, (GPU + CODE, assemble(DOUBLE).image, 4)]),
}


@pytest.mark.parametrize("name", FILES)
def test_each_kind_of_file_runs_and_is_listed(write, name):
    file = write(FILES[name], name)
    run = simt.run(file, **OPTIONS | {"dumps": OPTIONS["dumps"] | {"s": "shared+0x100:bf16:2x16"}})
    run.assert_tile("c", TWICE)
    run.assert_tile("s", TWICE)
    assert "10000030:  " in (listing := simt.disassemble(file, config="muon"))
    assert "fadd.h t38, t38, t38" in listing


def test_a_fused_file_loads_the_gpus_data_and_not_the_hosts_code(write):
    data = fused_elf([HOST, (GPU + CODE, assemble("nop").image, 4), (GPU + 0x2000_0000, b"\7" * 64, 4)])
    run = simt.run(write(data), config="muon", dumps={"data": "0x20000000:u8:64", "host": "0x80000000:u8:4"})
    assert (run.tiles["data"] == 7).all()
    assert not run.written("host").any()
    assert "20000000" not in simt.disassemble(write(data), config="muon")


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (fused_elf([HOST]), "64-bit"),
        (FILES["kernel.soc.elf"][:-8], "truncated"),
        (FILES["kernel.soc.elf"][:100], "64-bit"),
        (fused_elf([(GPU, b"data", 4)]), "entry point"),
    ],
    ids=["no image", "cut image", "cut table", "no code"],
)
def test_an_unusable_fused_file_is_refused(write, data, words):
    with pytest.raises(simt.SimtError, match=words):
        simt.run(write(data), config="muon")


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("call", [simt.run, simt.disassemble])
def test_a_muon_binary_on_vortex_names_the_config(write, name, call):
    with pytest.raises(simt.SimtError, match=r"(?s)is a Muon binary.*--config muon"):
        call(write(FILES[name], name))


def test_a_vortex_binary_on_muon_names_the_config(write):
    binary = write(simt.build(write(b"int main(void) { return 0; }", "main.c")))
    with pytest.raises(simt.SimtError, match=r"(?s)is a Vortex binary.*--config radiance"):
        simt.run(binary, config="muon")


@pytest.mark.parametrize("kernel", ["flash_attention_cpp", "flash_attention_gemmini", "gemm"])
def test_a_kernel_for_units_that_muon_lacks_names_a_machine_that_it_runs_on(kernel):
    with pytest.raises(simt.SimtError, match=r"--config (radiance|virgo)"):
        simt.run(kernel, config="muon")


def test_another_config_cannot_just_change_its_cores():
    with pytest.raises(simt.SimtError, match="--config muon"):
        simt.load_config("radiance", {"isa": "muon"})


def test_a_stored_run_can_be_checked_profiled_traced_and_reported(write, tmp_path):
    folder = tmp_path / "run"
    run = simt.run(write(FILES["kernel.soc.elf"]), **OPTIONS, out=folder, trace=True, sanitize=True)
    run.assert_ok()
    assert run.notes == []
    assert simt.check(folder, {"c": TWICE})
    assert not simt.check(folder, {"c": TWICE[:, ::-1]})
    writer = simt.open_run(folder).last_write("c", (1, 3))
    assert (writer.core, writer.lane, writer.pc) == (1, 3, CODE + 8 * 8)
    (listing,) = [file.read_text() for file in folder.glob("*.txt") if "lh.shared" in file.read_text()]
    assert listing.count("fadd.h t38, t38, t38") == 2
    assert any("traceEvents" in json.loads(file.read_text()) for file in folder.glob("*.json"))
    profile = CliRunner().invoke(main, ["profile", str(folder), "--by", "instruction", "--top", "30"])
    assert "fadd.h" in profile.output
    for line in (["report", str(folder)], ["inspect", str(folder), "c"]):
        assert CliRunner().invoke(main, line, catch_exceptions=False).exit_code == 0


def test_probes_stops_and_jitter(write):
    file, after_store = write(FILES["kernel.elf"]), hex(CODE + 8 * 8)
    run = simt.run(file, **OPTIONS, probes={"s": f"shared+0x100:bf16:2x16@{after_store}"}, jitter=1)
    assert [tile.tolist() for tile in run.tiles.values()] == [TWICE.tolist()] * 2
    registers = simt.run(file, **OPTIONS, stop_at=after_store).warps[0]["registers"]
    assert list(registers["a0"]) == list(range(0, 32, 2))
    assert "t38" in registers


HANDOVER = """
    csrr a0, core_id; beqz a0, wait; sw.{0} a0, 64(zero)
    wait: {1}; barrier 0, 2; lw.{0} a1, 64(zero)
"""
STALE = """
    csrr a0, core_id; lw.global a1, 0x20000000(zero); addi a1, a1, 1; barrier 0, 2
    beqz a0, wait; sw.global a0, 0x20000000(zero); fence
    wait: barrier 1, 2; {}; lw.global a1, 0x20000000(zero)
"""


@pytest.mark.parametrize(
    ("body", "kinds"),
    [
        ("csrr a0, core_id; sw.shared a0, 64(zero)", ["race"]),
        ("csrr a0, core_id; sw.global a0, 64(zero); fence", ["race"]),
        ("lw.shared t38, 64(zero)", ["uninitialized"]),
        ("csrr a0, lane_id; csrr a1, core_id; slli a1, a1, 8; add a0, a0, a1; sb.shared a0, 0(a0)", []),
        (
            "lanes 1; csrr a0, mhartid; li a1, -8208; mul a0, a0, a1; addi sp, a0, 0x7f000000;"
            "addi sp, sp, -9000; sw.global a0, 0(sp)",
            ["stack-overflow"],
        ),
        (STALE.format("fence.s"), ["stale"]),
        (STALE.format("sw.shared zero, 0x80500(zero)"), ["stale"]),
        (STALE.format("sw.shared zero, 0x80300(zero)"), []),
        (STALE.format("fence"), []),
        (HANDOVER.format("global", "fence.s") + "fence", ["race"]),
        (HANDOVER.format("global", "fence"), []),
        (HANDOVER.format("shared", "fence.s"), []),
    ],
)
def test_the_sanitizer_follows_muons_rules(write, body, kinds):
    run = simt.run(write(elf(body)), config="muon", sanitize=True)
    assert run.status == "ok"
    assert [report["kind"] for report in run.findings + run.notes] == kinds


def test_conformance_needs_a_verdict_a_count_or_the_right_ending(write, tmp_path):
    programs = {
        "rv32ui-p-add": ("tohost zero", "pass"),
        "rv32ui-p-sub": ("nop", "fail"),
        "rv32uzfh-p-recoding": ("li a0, 5; tohost a0", "fail"),
        "vx32-p-wspawn": ("nop", "skip"),
        "flops_int": ("li a0, 1052; again: addi a0, a0, -1; bnez a0, again", "pass"),
        "gemv": ("nop", "fail"),
        "mu32-p-spin": ("here: j here", "pass"),
        "mxgemm.a.soc.elf": ("tohost zero", "skip"),
    }
    for name, (body, _) in programs.items():
        write(elf(body), name)
    write(b"a listing", "rv32ui-p-add.dump")
    write(b"another program", "softmax")
    statuses = {verdict.test: verdict.status for verdict in simt.conformance(tmp_path)}
    assert statuses == {name.removesuffix(".elf"): status for name, (_, status) in programs.items()}
