"""A Muon run is explained in its own terms, and its books add up wherever it stops."""

import json
from importlib.resources import files

import numpy as np
import pytest
from click.testing import CliRunner

import simt
from simt.cli import main
from simt.engine.state.codes import Cause
from simt.results.bottleneck import WAITS
from tests.helpers.muon_programs import CODE, elf
from tests.helpers.staged import run_body

MUONS_OWN = {
    *("fetch_backlog", "station_full", "other_warps", "multiplier_busy"),
    *("refused_request", "store_reply", "fence"),
}
CHAIN = ";".join(f"add a{number + 1}, a{number}, t0" for number in range(7))
SCATTER = "csrr t2, lane_id; slli t2, t2, 6; addi t2, t2, 0x30000000"
MIXED = """
    spawn 4, all; all: csrr s0, mhartid; slli s0, s0, 6; li s1, 3
    trip: lw.global a0, 0x30000000(s0); mul a1, s0, s1; mul a2, s0, s1; nop; nop; nop; andi a3, s0, 64
    vx_split a3; addi a5, a5, 1; addi a6, a6, 1; vx_join
    lw.global a7, 0x31000000(s0); add a7, a7, a0; barrier 0, 4; sw.shared a7, 0(s0); fence.s
    addi s1, s1, -1; bnez s1, trip
"""


def run(folder, body, **options):
    (folder / "kernel.elf").write_bytes(elf(body))
    return simt.run(folder / "kernel.elf", config="muon-ideal", settings={"cores": 1}, **options)


def loop(body, warps=1, setup="nop", trips=300):
    return f"spawn {warps}, all; all: {setup}; li s1, {trips}; trip: {body}; addi s1, s1, -1; bnez s1, trip"


@pytest.mark.parametrize(
    ("program", "cause", "text"),
    [
        (loop(f"mul t1, a0, t0; add a0, a0, t1; {CHAIN}; add t3, t0, t0"), "station_full", "add a0, a0, t1"),
        (loop("mul a0, a0, t0; add a1, a1, a0"), "alu_result", ""),
        (loop("mul a0, a0, t0; mul a1, a1, t0; add a2, a2, t0; add a3, a3, t0", 4), "multiplier_busy", "mul"),
        (
            loop("lw.global a0, 0(t2); addi t2, t2, 1024; add a1, a1, a0", setup=SCATTER, trips=20),
            "refused_request",
            "add a1, a1, a0",
        ),
        (loop("sw.global a0, 0x30000000(zero);" * 4), "store_reply", "sw.global"),
        (loop("sw.global a0, 0x30000000(zero); fence"), "fence", "fence"),
    ],
    ids=lambda value: value if value in WAITS else "",
)
def test_the_limit_is_named_at_its_instruction(tmp_path, program, cause, text):
    result = run(tmp_path, program)
    assert next(iter(result.profile.total.causes)) == cause
    assert max(result.profile.instructions, key=lambda e: e.causes.get(cause, 0)).text.startswith(text)
    assert WAITS[cause] in result.bottleneck or "The integer multiplier is the limit" in result.bottleneck


def test_a_load_behind_a_store_is_blamed_for_its_own_miss(tmp_path):
    body = "sw.global a1, 0x30000000(zero); lw.global a0, 0x31000000(t2); addi t2, t2, 128; add a1, a1, a0"
    causes = run(tmp_path, loop(body, trips=20)).profile.total.causes
    assert causes["global_load"] > 20 * 130 > causes["store_reply"] > 0


def test_a_lone_warp_behind_its_own_hazards_does_not_blame_others(tmp_path):
    causes = run(tmp_path, loop("slli t0, a0, 5; add a0, a0, t0; add a0, a0, a1")).profile.total.causes
    assert causes.get("other_warps", 0) <= 300 < causes["alu_result"]


@pytest.mark.parametrize(
    ("instruction", "unit", "cycles"),
    [
        ("mul a0, a1, a1", "multiplier", 34),
        ("fdiv.s a0, a1, a1", "divider", 80),
        ("fdiv.h a0, a1, a1", "divider", 20),
        ("fexp.h a0, a1", "exponential", 4),
        ("fadd.s a0, a1, a1", "fpu", 2),
        ("fadd.h a0, a1, a1", "fpu", 1),
    ],
)
def test_a_units_use_is_its_interval_on_the_rtl(tmp_path, instruction, unit, cycles):
    result = run(tmp_path, loop(instruction, setup="li a1, 0x3f803f80", trips=50))
    assert result.counters["utilisation"][unit] == pytest.approx(50 * cycles / result.cycles, abs=1e-4)


def assert_books_add_up(result):
    measured, counters = result.measurements, result.counters
    by_warp = np.array([counters["warp_cycles_by_warp"][cause][0] for cause in measured.causes])
    assert by_warp.min() >= 0 <= measured.cycles.min()
    assert (by_warp.sum(axis=0) == result.cycles).all()
    running = {cause: n for cause, n in counters["warp_cycles"].items() if n and cause != "inactive"}
    assert result.profile.total.causes == running
    timeline = measured.timeline_cycles[:, 1:]
    assert timeline.max() <= measured.sample_cycles
    assert (timeline[:-1].sum(axis=2) == measured.sample_cycles).all()
    assert (timeline.sum(axis=0) == by_warp.T).all()


def test_every_cycle_is_counted_once_wherever_the_run_stops(tmp_path):
    whole = run(tmp_path, MIXED, trace={"limit": 1000}, out=tmp_path / "run")
    assert_books_add_up(whole)
    assert whole.counters["warp_cycles"]["issue"] == whole.warp_instructions
    lines = (tmp_path / "run" / "trace.txt").read_text().splitlines()
    joins = [int(line.split()[0]) for line in lines if "vx_join" in line]
    for cycle in [1, *range(2100, whole.cycles, 997), *(cycle + 1 for cycle in joins[-8:])]:
        assert_books_add_up(run(tmp_path, MIXED, stop_at=cycle))


@pytest.mark.parametrize(("ending", "status"), [(".dword 0", "fault"), ("barrier 1, 5", "deadlock")])
def test_the_books_of_a_run_that_goes_wrong_add_up(tmp_path, ending, status):
    result = run(tmp_path, f"{MIXED}; {ending}")
    assert result.status == status
    assert_books_add_up(result)


def test_the_timeline_puts_a_long_wait_where_it_was(tmp_path):
    measured = run(tmp_path, "nop").measurements
    assert (measured.timeline_cycles[:30, 1, measured.causes.index("instruction_miss")] == 64).all()


def test_no_observer_changes_a_count(tmp_path):
    def counts(**options):
        result = run(tmp_path, MIXED, **options)
        return result.cycles, {name: n for name, n in result.counters.items() if name != "utilisation"}

    probes = {"s": f"shared:u32:4@{CODE + 80:#x}"}
    assert counts(profile=False) == counts() == counts(trace=True, out=tmp_path / "o", probes=probes)


def test_the_trace_shows_each_long_wait_and_the_tables_name_the_l0(tmp_path):
    run(tmp_path, loop("mul a0, a0, t0; mul a1, a1, t0", trips=3), trace=True, out=tmp_path / "run")
    events = json.loads((tmp_path / "run" / "trace.json").read_text())["traceEvents"]
    (track,) = [event["tid"] for event in events if event.get("args", {}).get("name") == "warp 0 waits"]
    edges = [event for event in events if event.get("tid") == track and event["ph"] in "BE"]
    assert [edge["ts"] for edge in edges] == sorted(edge["ts"] for edge in edges)
    slices = [
        (start["name"], end["ts"] - start["ts"]) for start, end in zip(edges[::2], edges[1::2], strict=True)
    ]
    assert ("multiplier_busy", 33) in slices
    printed = CliRunner().invoke(main, ["profile", str(tmp_path / "run")], env={"COLUMNS": "200"}).output
    assert all(words in printed for words in ("L0 misses", "L0 code", "L0 data"))


@pytest.mark.parametrize("wanted", [{"warp": 1}, {"cycles": "9000:"}, {"limit": 1}])
def test_the_traces_filter_bounds_its_waits(tmp_path, wanted):
    run(tmp_path, loop("mul a0, a0, t0", trips=3), trace=wanted, out=tmp_path / "run")
    assert '"cat":"wait"' not in (tmp_path / "run" / "trace.json").read_text()


def test_a_vortex_run_has_none_of_muons_causes(tmp_path):
    vortex, muon = run_body(tmp_path, "nop"), run(tmp_path, "nop")
    for name in ("warp_cycles", "warp_cycles_by_warp"):
        assert set(muon.counters[name]) - set(vortex.counters[name]) == MUONS_OWN
    assert vortex.measurements.causes == list(vortex.counters["warp_cycles"])


def test_every_cause_has_words_and_a_colour():
    script = files("simt.results.report").joinpath("assets", "basics.js").read_text()
    for cause in {cause.name.lower() for cause in Cause} - {"issue", "inactive"}:
        assert cause in WAITS
        assert f' {cause}: "#' in script
