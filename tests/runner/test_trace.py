import json
from collections import Counter, defaultdict

import pytest
from click.testing import CliRunner

import simt
from simt.cli import main
from tests.helpers.staged import NESTED, run_body

# Warp 1 is late for each of two barriers.
WAITING = """
    li t0, 2; la t1, 1f; wspawn t0, t1
    1: csrr s0, 0xcc1; li s1, 2
    2: beqz s0, meet_start_0
    .rept 10; fdiv.s f0, f0, f0; .endr
    meet_start_0: li t0, 3; li t1, 2; bar t0, t1
    meet_end_0: addi s1, s1, -1; bnez s1, 2b
"""


def slices(folder):
    """Each track's (depth, name, start, end), once the file has been held to the Trace Event format."""
    events = json.loads((folder / "trace.json").read_text())["traceEvents"]
    groups, tracks, latest = {}, {}, defaultdict(int)
    stacks, found = defaultdict(list), defaultdict(list)
    for event in events:
        place = event["pid"], event.get("tid")
        if event["ph"] == "M":
            if event["name"] == "process_name":
                groups[event["pid"]] = event["args"]["name"]
            elif event["name"] == "thread_name":
                tracks[place] = f"{groups[event['pid']]} {event['args']['name']}"
        elif event["ph"] == "C":
            assert event["pid"] in groups
            assert all(isinstance(value, int | float) for value in event["args"].values())
        else:
            assert event["ts"] >= latest[place]
            latest[place] = event["ts"]
            if event["ph"] == "B":
                stacks[place].append((event["name"], event["ts"]))
            else:
                assert event["ph"] == "E"
                name, start = stacks[place].pop()
                found[tracks[place]].append((len(stacks[place]), name, start, event["ts"]))
    assert not any(stacks.values())
    return found


def listed(folder):
    return [line.split() for line in (folder / "trace.txt").read_text().splitlines() if line[0] != "#"]


def test_stages_are_nested_slices(tmp_path):
    run = run_body(tmp_path, NESTED, trace=True, out=tmp_path / "run")
    track = slices(tmp_path / "run")["core 0 warp 0"]
    assert [each[:2] for each in track] == [(2, "inner")] * 3 + [(1, "outer"), (1, "tail"), (0, "running")]
    assert len(listed(tmp_path / "run")) == run.warp_instructions


def test_barrier_slices_cover_the_waits(tmp_path):
    run = run_body(tmp_path, WAITING, cores=2, trace=True, out=tmp_path / "run")
    tracks = slices(tmp_path / "run")
    for core, warp in [(0, 0), (0, 1), (1, 0), (1, 1)]:
        waits = [
            end - start - 1
            for _, name, start, end in tracks[f"core {core} warp {warp}"]
            if name == "barrier 3"
        ]
        assert len(waits) == 2
        assert sum(waits) == run.counters["warp_cycles_by_warp"]["barrier"][core][warp]


def test_a_deadlock_ends_its_slices_with_the_run(tmp_path):
    run = run_body(tmp_path, "li t0, 1; li t1, 2; bar t0, t1", trace=True, out=tmp_path / "run")
    assert run.status == "deadlock"
    ends = {name: end for _, name, _, end in slices(tmp_path / "run")["core 0 warp 0"]}
    assert ends == {"barrier 1": run.cycles, "running": run.cycles}


def test_lines_show_each_lanes_values_and_addresses(tmp_path):
    body = "li t0, 5; tmc t0; csrr a0, 0xcc0; li a1, 0xc0000000; sw a0, 8(a1)"
    run_body(tmp_path, body, trace=True, out=tmp_path / "run")
    lines = [" ".join(line[1:]) for line in listed(tmp_path / "run")]
    assert lines[0].endswith("= 00000005")
    lanes = "00000000 ........ 00000002" + " ........" * 5
    assert lines[4] == f"0 0 80000010 00000005 - sw a0, 8(a1) = {lanes} @ c0000008"


@pytest.mark.parametrize(
    ("wanted", "keeps"),
    [
        ({"core": 1, "warp": "0"}, lambda line: line[1:3] == ["1", "0"]),
        ({"cycles": range(300, 600)}, lambda line: 300 <= int(line[0]) < 600),
        (
            {"stage": "meet", "warp": [1], "cycles": "5e2:"},
            lambda line: line[2:6:3] == ["1", "meet"] and int(line[0]) >= 500,
        ),
    ],
)
def test_a_filter_keeps_just_its_lines(tmp_path, wanted, keeps):
    run_body(tmp_path, WAITING, cores=2, trace=True, out=tmp_path / "all")
    run_body(tmp_path, WAITING, cores=2, trace=wanted, out=tmp_path / "some")
    assert listed(tmp_path / "some") == list(filter(keeps, listed(tmp_path / "all"))) != []


def test_a_long_trace_loses_nothing_between_buffers(tmp_path):
    body = "li s0, 9000\n 1: step_start_0: addi s0, s0, -1\n step_end_0: bnez s0, 1b"
    run_body(tmp_path, body, trace={"limit": 17000}, out=tmp_path / "run")
    assert Counter(each[1] for each in slices(tmp_path / "run")["core 0 warp 0"]) == {
        "step": 9000,
        "running": 1,
    }
    lines = listed(tmp_path / "run")
    assert len(lines) == 17000
    assert [int(line[-1], 16) for line in lines if line[5] == "step"] == list(range(8999, 500, -1))
    assert "limit of 17,000" in (tmp_path / "run" / "trace.txt").read_text()[-200:]


def test_tracing_changes_no_count(tmp_path):
    plain = simt.run("flash_attention_cpp", params={"seqlen": 64})
    traced = simt.run(
        "flash_attention_cpp", params={"seqlen": 64}, trace={"core": 2, "warp": 3}, out=tmp_path
    )
    assert (traced.cycles, traced.counters) == (plain.cycles, plain.counters)
    assert simt.check(traced, plain, tolerance=0)
    assert {"qk", "pv", "running"} <= {each[1] for each in slices(tmp_path)["core 2 warp 3"]}


def test_the_folder_knows_the_trace_as_its_own(tmp_path):
    out = tmp_path / "run"
    run_body(tmp_path, "nop")
    command = ["run", str(tmp_path / "kernel.S"), "--out", str(out)]
    assert CliRunner().invoke(main, [*command, "--trace-filter", "core=3"]).exit_code == 0
    assert {line[1] for line in listed(out)} == {"3"}
    assert CliRunner().invoke(main, command).exit_code == 0
    assert {file.name for file in out.iterdir()} == {
        "run.json",
        "profile.npz",
        "program.elf",
        "sources.json",
        "tiles",
    }
    (out / "trace.txt").write_text("mine")
    assert CliRunner().invoke(main, [*command, "--trace"]).exit_code == 2
    assert (out / "trace.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"trace": {"cycle": "1:2"}}, "did you mean 'cycles'"),
        ({"trace": {"cycles": "9:2"}}, "FIRST:END"),
        ({"trace": {"core": 1}}, "cores 0 to 0"),
        ({"trace": {"warp": "x"}}, "not a whole number"),
        ({"trace": {"limit": "nan"}}, "not a whole number"),
        ({"trace": {"stage": "iner"}}, "did you mean 'inner'"),
        ({"trace": True, "functional": True}, "leave out --functional"),
        ({"trace": True, "out": None}, "out=FOLDER"),
    ],
)
def test_unusable_requests_are_refused_before_the_run(tmp_path, options, words):
    with pytest.raises(simt.SimtError, match=words):
        run_body(tmp_path, NESTED, **{"out": tmp_path / "run", **options})
    assert not (tmp_path / "run").exists()


def test_each_wgmma_units_slices_cover_its_steps(tmp_path):
    run = simt.run(
        "gemm", config="virgo-hopper", params={"n": 128, "style": "hopper"}, trace={"limit": 0}, out=tmp_path
    )
    busy = [
        end - start for name, track in slices(tmp_path).items() if "wgmma" in name for *_, start, end in track
    ]
    steps = 128**3 // 64  # a step is eight products on each of eight lanes
    assert steps <= sum(busy) == run.measurements.timeline_work[:, 0].sum() < 2 * steps
    assert run.counters["utilisation"]["tensor"] == pytest.approx(steps / (4 * run.cycles), abs=1e-4)


def test_gemminis_tracks_follow_its_data(tmp_path):
    run = simt.run(
        "gemm", config="virgo-hopper", params={"n": 128, "style": "virgo"}, trace={"limit": 0}, out=tmp_path
    )
    tracks = slices(tmp_path)
    load, array, store = (tracks[f"Gemmini 0 {name}"] for name in ("dma_load", "array", "dma_store"))
    assert load[0][2] < array[0][2] < store[0][2]
    assert load[-1][3] < array[-1][3] < store[-1][3]
    counts, busy = run.counters["gemmini"], sum(end - start for *_, start, end in array)
    assert busy == pytest.approx(counts["mesh_cycles"] + counts["mesh_stall_cycles"], rel=0.05)
    assert run.counters["utilisation"]["array"] == pytest.approx(busy / run.cycles, abs=1e-4)


def test_a_run_may_end_at_any_cycle_round_a_sample(tmp_path):
    ends = set()
    for length in range(24):
        body = f".rept {length}; addi a0, a0, 1; .endr; fdiv.s f0, f0, f0"
        run = run_body(tmp_path, body, trace=True, out=tmp_path / f"run{length}")
        assert slices(tmp_path / f"run{length}")["core 0 warp 0"][-1][3] <= run.cycles
        ends.add(run.cycles // 64)
    assert len(ends) > 1
