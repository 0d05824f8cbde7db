"""The expected figures are counted from the programs' text, or come from the pipeline's own event log."""

from collections import Counter
from itertools import pairwise

import pytest
from click.testing import CliRunner

import simt
from simt.cli import main
from simt.support.paths import data_dir
from simt.target.config import load_config
from tests.engine.timing.timeline import run_logged
from tests.helpers.programs import assemble
from tests.helpers.staged import NESTED, run_body


def by_name(entries):
    return {entry.name: entry for entry in entries}


def line_with(run, text):
    (entry,) = (entry for entry in run.profile.lines if text in entry.text)
    return entry


def test_stages_nest_and_follow_calls(tmp_path):
    stages = by_name(run_body(tmp_path, NESTED).profile.stages)
    assert list(stages) == ["outer", "outer/inner", "tail", "(no stage)"]
    assert stages["outer/inner"].instructions == 3 * (1 + 3)  # a call, and the helper's three
    assert stages["outer"].instructions == 3 * (1 + 4 + 2)
    assert stages["tail"].instructions == 1 + 3
    assert stages["outer"].elapsed == pytest.approx(stages["outer"].cycles, abs=1)  # there is one warp


def test_an_instructions_cycles_run_from_the_issue_before_it(tmp_path):
    body = (
        "li a0, 3\n mul a1, a0, a0\n add a2, a1, a1\n fcvt.s.w f0, a2\n fdiv.s f1, f0, f0\n fadd.s f2, f1, f1"
    )
    times = run_logged(load_config("radiance", {"cores": 1}), assemble(body))[1][0, 0]
    entries = {entry.pc: entry for entry in run_body(tmp_path, body).profile.instructions}
    for before, after in pairwise(times[:6]):
        assert entries[after.pc].cycles == after.issue - before.issue
    assert next(iter(entries[times[5].pc].causes)) == "fpu_result"


@pytest.mark.parametrize("config", ["radiance", "vortex"])
def test_conflicts_misses_and_lanes_land_on_their_lines(tmp_path, config):
    run = run_body(
        tmp_path,
        """
        li t0, -1; tmc t0; csrr s0, 0xcc0
        slli t0, s0, 2; li t1, 0xff000000; add a0, t0, t1
        slli t0, s0, 5; add a1, t0, t1
        li a2, 0xa0000000
        lw a3, 0(a0)  # a row
        add a3, a3, a3
        lw a3, 0(a1)  # a column
        add a3, a3, a3
        lw a4, 0(a2)  # cold
        add a4, a4, a4
        lw a4, 4(a2)  # warm
        li t0, 7; tmc t0
        add a4, a4, a4  # three
        """,
        config=config,
    )
    assert line_with(run, "a row").bank_conflicts == 0
    # Eight lanes want one bank. The cluster also gives lane 0, which is aligned, a way of its own.
    assert line_with(run, "a column").bank_conflicts in (sum(range(8)), sum(range(7)) + 7)
    assert (line_with(run, "cold").cache_reads, line_with(run, "cold").cache_misses) == (1, 1)
    assert (line_with(run, "warm").cache_reads, line_with(run, "warm").cache_misses) == (1, 0)
    assert (line_with(run, "warm").active_lanes, line_with(run, "three").active_lanes) == (8, 3)


def test_a_stage_that_ends_where_divergent_sides_meet_holds_both(tmp_path):
    body = """
        li t0, -1; tmc t0; csrr s0, 0xcc0; andi s0, s0, 1
        both_start_0: beqz s0, 1f
        addi a0, a0, 1; j both_end_0
        1: addi a0, a0, 2
        both_end_0: addi a0, a0, 3
    """
    profile = run_body(tmp_path, body, strict=False).profile
    counts = Counter({entry.text: entry.instructions for entry in profile.instructions})
    assert by_name(profile.stages)["(no stage)"].instructions == 4 + 2
    assert (counts["(implied join)"], counts["addi a0, a0, 3"]) == (2, 1)


@pytest.fixture(scope="module")
def attention(tmp_path_factory):
    folder = tmp_path_factory.mktemp("attention")
    simt.run("flash_attention_cpp", params={"seqlen": 64}, out=folder)
    return folder


def test_every_table_adds_up_to_the_engines_counters(attention):
    run = simt.open_run(attention)
    profile, counters = run.profile, run.counters
    causes = {cause: n for cause, n in counters["warp_cycles"].items() if n and cause != "inactive"}
    outermost = [stage for stage in profile.stages if "/" not in stage.name]
    for table in ([profile.total], outermost, profile.lines, profile.instructions):
        assert sum((Counter(entry.causes) for entry in table), Counter()) == causes
        assert sum(entry.instructions for entry in table) == run.warp_instructions
        assert sum(entry.bank_conflicts for entry in table) == counters["smem"]["lane_conflict_cycles"]
        assert sum(entry.cache_misses for entry in table) == counters["l1d"]["read_misses"]
        lanes = sum(entry.active_lanes * entry.instructions for entry in table)
        assert lanes == pytest.approx(counters["lane_instructions"])
    timeline = run.measurements.timeline_cycles
    assert timeline[:, 0].sum(axis=0).tolist() == list(counters["warp_cycles"].values())
    assert (timeline[:-1, 1:].sum(axis=2) == run.measurements.sample_cycles).all()
    assert {name for name, stage in by_name(outermost).items() if stage.utilisation["tensor"]} == {"qk", "pv"}


def test_the_command_shows_each_table(attention):
    result = CliRunner().invoke(
        main, ["profile", str(attention), "--by=stage", "--by=line", "--by=instruction"]
    )
    assert result.exit_code == 0, result.output
    assert all(text in result.output for text in ("row_max", "flash_attention_cpp.cpp:", "bottleneck"))


@pytest.mark.parametrize(
    ("loop", "warps", "words"),
    [
        (
            "lw a1, 0(a0); add a0, a0, a1; addi a0, a0, 64",
            1,
            "waiting for global loads, above all in stage 'hot'",
        ),
        ("fdiv.s f0, f0, f0", 1, "waiting for floating-point results"),
        ("addi a1, a2, 1; addi a3, a2, 1; addi a4, a2, 1", 1, "too few warps"),
        ("addi a1, a2, 1; addi a3, a2, 1; addi a4, a2, 1", 8, "Instruction fetch is the limit"),
        ("fdiv.s f1, f0, f0; fdiv.s f2, f0, f0", 8, "The FPU is the limit"),
    ],
)
def test_the_bottleneck_is_the_planted_one(tmp_path, loop, warps, words):
    body = f"""
        li t0, {warps}; la t1, 1f; wspawn t0, t1
        1: li s0, 20; li a0, 0xa0000000
        hot_start_0: .rept 16; {loop}; .endr
        addi s0, s0, -1; bnez s0, hot_start_0
        hot_end_0:
    """
    assert words in run_body(tmp_path, body).bottleneck


def test_a_program_without_symbols_and_a_run_cut_short(tmp_path):
    (tmp_path / "spin.bin").write_bytes(bytes.fromhex("13051500 6ff0dfff"))
    simt.run(tmp_path / "spin.bin", settings={"cores": 1}, max_cycles=4096, out=tmp_path / "run")
    profile = simt.open_run(tmp_path / "run").profile
    assert profile.total.cycles == 4096
    assert {entry.pc for entry in profile.instructions} == {0x8000_0000, 0x8000_0004}
    assert [entry.name for entry in profile.lines] == ["(no source line)"]


def test_runs_without_a_usable_profile_say_so(tmp_path):
    with pytest.raises(simt.SimtError, match="--functional"):
        _ = run_body(tmp_path, "nop", functional=True).profile
    run_body(tmp_path, "nop", out=tmp_path / "run")
    file = tmp_path / "run" / "profile.npz"
    file.write_bytes(file.read_bytes()[:-40])
    with pytest.raises(simt.SimtError, match="damaged"):
        simt.open_run(tmp_path / "run")


def test_a_python_kernel_has_its_stages_and_lines():
    profile = simt.run("flash_attention", params={"seqlen": 64}).profile
    assert {"qk", "softmax", "pv"} <= by_name(profile.stages).keys()
    source = (data_dir("kernels") / "attention" / "flash_attention.py").read_text().split("\n")
    quoted = [entry for entry in profile.lines if entry.name.startswith("flash_attention.py:")]
    assert [entry.text for entry in quoted] == [source[entry.line - 1].strip() for entry in quoted] != []


def test_lines_are_quoted_from_the_kernels_own_headers(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts" / "outer.h").write_text('#include "outer.h.inc"\n')
    (tmp_path / "parts" / "outer.h.inc").write_text("volatile int x;\nstatic void set(void) { x = 7; }\n")
    (tmp_path / "k.c").write_text('#include "parts/outer.h"\nint main(void) { set(); }\n')
    assert line_with(simt.run(tmp_path / "k.c"), "x = 7").name == "outer.h.inc:2"


def test_the_timeline_counts_the_warps_that_have_no_row(tmp_path):
    run = run_body(tmp_path, NESTED, cores=9)
    timeline = run.measurements.timeline_cycles
    assert timeline.shape[1] == 1 + 64
    assert timeline[:, 0].sum(axis=0).tolist() == list(run.counters["warp_cycles"].values())
    assert (timeline[:-1, 0].sum(axis=1) == 9 * 8 * run.measurements.sample_cycles).all()


def test_a_program_with_too_many_sites_still_adds_up(tmp_path):
    run = run_body(tmp_path, "nop; .fill 140000, 4, 0x13")
    assert run.profile.total.instructions == run.warp_instructions == 140_002
    assert len(run.measurements.pc) == 131_070 + 1


def test_a_run_without_a_profile_has_the_same_counts(tmp_path):
    profiled = simt.run("vector_add")
    bare = simt.run("vector_add", profile=False, out=tmp_path)
    assert (bare.cycles, bare.counters["warp_cycles"]) == (profiled.cycles, profiled.counters["warp_cycles"])
    with pytest.raises(simt.SimtError, match="--no-profile"):
        _ = simt.open_run(tmp_path).profile


def test_spills_are_counted_by_line_and_named_as_the_bottleneck(tmp_path):
    body = """
        li sp, 0xfe000000; li a0, 0xa0000000
        .rept 20; addi sp, sp, -64; lw a1, 0(sp); add sp, sp, a1; .endr  # reloads
        sw a1, 4(sp); fsw f0, 8(sp)  # stores
        lw a2, 0(a0); addi a3, sp, 4  # neither
    """
    run = run_body(tmp_path, body)
    assert [line_with(run, text).spills for text in ("reloads", "stores", "neither")] == [20, 2, 0]
    assert "misses are spills to the stack" in run.bottleneck


def test_every_spill_of_a_cpp_kernel_has_a_line(tmp_path):
    (tmp_path / "crowded.cpp").write_text(
        """int main() {
          volatile float *data = (float *)0xa0000000;
          float kept[48];
          _Pragma("unroll") for (int i = 0; i < 48; i++) kept[i] = data[i];
          _Pragma("unroll") for (int i = 0; i < 48; i++) data[i] = kept[47 - i];
        }"""
    )
    lines = [
        each
        for each in simt.run(tmp_path / "crowded.cpp", settings={"cores": 1}).profile.lines
        if each.spills
    ]
    assert sum(each.spills for each in lines) >= 2 * (48 - 32)
    assert all(each.line for each in lines)
