import gzip
import re
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from click.testing import CliRunner

import simt
from simt.cli import main
from simt.engine.host.following import follower
from simt.engine.host.following.steps import Timed
from tests.engine.gemmini import commands as c
from tests.engine.gemmini.test_timing import _assembly
from tests.helpers.debugged import write_assembly
from tests.helpers.rtl_traces import SAMPLES, TILES_LOG, exchange_database, record, store_line, write

VIRGO = {"config": "virgo-flash-ideal"}
both_modes = pytest.mark.parametrize("functional", [False, True])
# Of core 2, warp 1: `fsw f0, 0(t0)`, and the `flw f1` after it.
STORE, LOAD = f"(#{17 << 16 | 14})", f"(#{17 << 16 | 15})"


@pytest.fixture(scope="module")
def tiles(tmp_path_factory):
    elf = tmp_path_factory.mktemp("tiles") / "tiles.elf"
    simt.build(SAMPLES / "tiles.S", out=elf, **VIRGO)
    return lambda text, **options: simt.run(
        elf, against_trace=write(elf.parent, text), **{**VIRGO, "functional": True, **options}
    )


def exchange(trace, **options):
    return simt.run(
        SAMPLES / "exchange.elf", config="muon-ideal", against_trace=trace, **{"functional": True, **options}
    )


def doctored(kind, number, old, new, text=TILES_LOG):
    lines = text.splitlines(keepends=True)
    changed = [
        re.sub(old, new, line, count=1) if re.search(kind, line) and number in line else line
        for line in lines
    ]
    assert changed != lines
    return "".join(changed)


def difference(run):
    assert (run.exit_status, [each["kind"] for each in run.findings]) == (1, ["trace"])
    return run.findings[0]


def notes(run):
    assert run.ok, run.problems()
    return " ".join(note["message"] for note in run.notes)


@both_modes
def test_the_rtl_s_traces_agree(tiles, tmp_path, functional):
    runs = [exchange(SAMPLES / f"exchange.{kind}.gz", functional=functional) for kind in ("sqlite", "out")]
    runs.append(tiles(TILES_LOG, functional=functional, out=tmp_path))
    assert [(notes(run), run.against_trace["agreed"]) for run in runs] == [("", 116), ("", 116), ("", 444)]
    assert simt.open_run(tmp_path).against_trace == runs[2].against_trace
    assert all((run.against_trace["drift"] is None) == functional for run in runs)


@pytest.mark.parametrize(
    ("kind", "number", "old", "new", "what", "theirs"),
    [
        ("-issue", STORE, r"rs2_data=\{\w+", "rs2_data={0x5", "operand", "0x00000005"),
        ("-issue", STORE, r"rs2_data=\{\w+", "rs2_data={0xx", "operand", "0xxxxxxxxx"),
        ("-commit", LOAD, r" data=\{\w+", " data={0x5", "result", "0x00000005"),
        ("core-req-wr", STORE, r"data=\{\w+", "data={0x5", "store", "0x00000005 at 0xff0000bc"),
        ("mem-req-wr", STORE, r"addr=\{\w+", "addr={0x5", "store", "0x423c0000 at 0x00000014"),
        ("req-wr", STORE, r"byteen=\{\w+", "byteen={0xc", "store", "0x423c.... at 0xff0000bc"),
        ("req-wr", STORE, "valid=1", "valid=0", "store", "none"),
        ("req-wr", STORE, ".*\n", "", "store", "none"),
        ("-decode", STORE, "instr=0x", "instr=0x1", "instruction", "0x0012a027"),
        *(
            (kind, STORE, "tmask=1", "tmask=0", "mask", "0x7f (01111111)")
            for kind in ("-decode", "-issue", "-commit")
        ),
        *(
            (kind, STORE, "PC=0x800", "PC=0x801", "pc", "0x80100048")
            for kind in ("-decode", "-issue", "-commit")
        ),
        ("", STORE, ".*\n", "", "pc", "0x8000004c"),
    ],
)
def test_a_change_to_virgo_s_log_is_found(tiles, kind, number, old, new, what, theirs):
    found = difference(tiles(doctored(kind, number, old, new)))
    assert (found["what"], found["trace"], found["core"], found["warp"]) == (what, theirs, 2, 1)
    assert "fsw f0, 0(t0); flw" in (SAMPLES / "tiles.S").read_text().splitlines()[found["line"] - 1]
    assert len(found["before"]) == 8
    assert all(text in found["message"] for text in (found["simt"], theirs, found["before"][-1], "tiles.S:"))


def test_a_run_that_follows_is_timed_whole(tiles):
    run = tiles(TILES_LOG, functional=False, sample=True)
    assert (run.against_trace["agreed"], run.sampling["timed_share"]) == (444, 1)


def test_the_first_difference_is_the_earliest_in_the_trace(tiles):
    text = doctored("-commit", "(#22)", r" data=\{\w+", " data={0x5")
    found = difference(
        tiles(doctored("-issue", f"(#{25 << 16 | 14})", r"rs2_data=\{\w+", "rs2_data={0x5", text))
    )
    assert (found["core"], found["what"]) == (3, "operand")


@pytest.mark.parametrize("junk", ["0xdead", "0xx"])
def test_junk_registers_and_inactive_lanes_are_no_differences(tiles, junk):
    text = doctored("-issue", "PC=0x80000018", r"rs1_data=\{\w+", "rs1_data={" + junk)  # `slti x0, x1`
    assert (
        notes(tiles(doctored("-(issue|commit)", "tmask=00000001", r"data=\{\w+", "data={" + junk, text)))
        == ""
    )


def test_a_trace_of_part_of_the_run_says_how_far_it_agreed(tiles):
    middle = len(TILES_LOG) // 2
    parts = [TILES_LOG[:middle], TILES_LOG[middle:], re.sub(r".*core[123]-.*\n", "", TILES_LOG)]
    for run in map(tiles, [*parts, gzip.compress(TILES_LOG.encode())[:9000]]):
        assert 100 < run.against_trace["agreed"] < 300
        assert f"agrees for {run.against_trace['agreed']} of the run's 444" in notes(run)
    assert (
        difference(tiles(doctored("-commit", "(#22)", r" data=\{\w+", " data={0x5")[:middle]))["what"]
        == "result"
    )


@pytest.mark.parametrize(("kept", "until"), [(0, 999), (30, 999), (0, 2)])
def test_a_warp_that_lacks_a_part_on_a_core_that_is_whole_is_a_difference(tiles, kept, until):
    lost = range(17 << 16 | kept, 17 << 16 | until)
    text = re.sub(r".*\(#(\d+)\)\n", lambda line: line[0] * (int(line[1]) not in lost), TILES_LOG)
    found = difference(tiles(text))
    assert (found["what"], found["core"], found["warp"]) == ("pc", 2, 1)
    assert found["pc"] == 0x8000_0010 + 4 * kept


def test_a_cut_does_not_excuse_a_lane_that_a_store_lacks(tiles):
    found = difference(tiles(doctored("req-wr", STORE, "valid=1", "valid=0")[: len(TILES_LOG) * 3 // 4]))
    assert (found["what"], found["lane"]) == ("store", 7)


def test_a_store_in_the_log_that_no_instruction_made_is_found(tiles):
    text = TILES_LOG + store_line(2400, {3: (0x40, 15, 9)}, number=999)
    assert "stores 0x00000009 to 0x40" in difference(tiles(text))["message"]


def test_a_muon_trace_that_lacks_its_beginning_is_refused(tmp_path):
    with pytest.raises(simt.SimtError, match="lacks the program's start"):
        exchange(exchange_database(tmp_path, "DELETE FROM inst WHERE id < 40"))


def test_a_second_cluster_is_followed(tmp_path):
    two = {"config": "muon-ideal", "settings": {"clusters": 2}}
    trace = record(SAMPLES / "exchange.elf", tmp_path / "two.sqlite", **two)
    assert exchange(trace, settings=two["settings"]).against_trace["whole"]
    with closing(sqlite3.connect(trace)) as database, database:
        database.execute("UPDATE smem SET data = 5 WHERE cluster_id = 1 AND core_id = 1 AND store")
    found = difference(exchange(trace, settings=two["settings"]))
    assert (found["what"], found["core"]) == ("store", 3)


def test_an_instruction_keeps_its_place_when_lines_are_lost(tiles):
    text = doctored("-decode", LOAD, "instr=", "noise\n", doctored("-issue", STORE, "rs1_data", "noise\n"))
    run = tiles(text)
    assert (run.against_trace["agreed"], "2 damaged trace lines" in notes(run)) == (444, True)
    run = tiles(doctored("-(decode|issue)", LOAD, "tmask=", "noise\n"))
    assert (run.against_trace["agreed"], "lacks the operands" in notes(run)) == (444, True)


def test_a_trace_of_another_program_or_machine_never_agrees(tiles, tmp_path):
    other = simt.run(write_assembly(tmp_path, "nop"), against_trace=SAMPLES / "tiles.log.gz", **VIRGO)
    assert difference(other)["what"] == "instruction"
    assert "a core 3" in difference(tiles(TILES_LOG, settings={"cores": 2}))["trace"]
    with pytest.raises(simt.SimtError, match="8 lanes"):
        tiles(TILES_LOG, settings={"lanes": 16})
    with pytest.raises(simt.SimtError, match="Vortex"):
        exchange(SAMPLES / "tiles.log.gz")
    with pytest.raises(simt.SimtError, match="no instructions"):
        tiles("".join(line for line in TILES_LOG.splitlines(keepends=True) if "req-wr" in line))


_OF_WARP = "WHERE core_id = 0 AND warp = 0 AND pc = 0x10000000 +"


@pytest.mark.parametrize(
    ("statement", "what", "offset"),
    [
        (f"UPDATE inst SET rs2_data = '9' || rs2_data {_OF_WARP} 72", "operand", 72),
        (f"UPDATE inst SET lane_mask = 1 {_OF_WARP} 136", "mask", 136),
        (f"UPDATE inst SET pc = pc + 800 {_OF_WARP} 200", "pc", 200),
        (f"DELETE FROM inst {_OF_WARP} 208", "pc", 208),
        ("UPDATE dmem SET data = 5 WHERE id = 64", "store", 208),
        ("UPDATE dmem SET address = 64 WHERE id = 64", "store", 208),
        ("UPDATE dmem SET size = 2 WHERE id = 7", "store", 208),
        ("DELETE FROM dmem WHERE id = 7", "store", 208),
        ("UPDATE smem SET data = 5 WHERE id = 128", "result", 192),
    ],
)
def test_a_change_to_radiance_s_database_is_found(tmp_path, statement, what, offset):
    found = difference(exchange(exchange_database(tmp_path, statement)))
    assert (found["what"], found["pc"]) == (what, 0x1000_0000 + offset)


def test_a_store_that_no_instruction_made_is_found(tmp_path):
    trace = exchange_database(tmp_path, "INSERT INTO dmem VALUES (NULL, 0, 0, 3, 3500, 3510, 1, 64, 4, 9)")
    assert "stores 0x9 to 0x40" in difference(exchange(trace))["message"]


@pytest.mark.parametrize("cycle", [2400, 3089, 3146, 3300])
def test_a_database_may_end_while_an_instruction_is_overtaken(tmp_path, cycle):
    cuts = [f"DELETE FROM {table} WHERE resp_cycle > {cycle}" for table in ("dmem", "smem")]
    assert "only part" in notes(
        exchange(exchange_database(tmp_path, f"DELETE FROM inst WHERE cycle > {cycle}", *cuts))
    )


# Warp 1 dawdles, stores a value and raises a flag. Warp 0 counts its polls, and then reads the value.
HANDOVER = """
    li s0, 0xff000000
    sw zero, 0(s0)
    li t0, 2
    la t1, producer
    wspawn t0, t1
    csrr s3, mcycle
    li s1, 0
    lw t2, 0(s0)
    bnez t2, 2f
1:  addi s1, s1, 1
    lw t2, 0(s0)
    beqz t2, 1b
2:  lw a0, 4(s0)
    li s0, 0xd0000000
    sw a0, 0(s0)
    sw s1, 4(s0)
    addi s3, s3, 1
    sw s3, 8(s0)
    tmc zero
producer:
    li s0, 0xff000000
    li t0, 12
3:  div t1, t0, t0
    sub t0, t0, t1
    bnez t0, 3b
    li t0, 42
    sw t0, 4(s0)
    li t0, 1
    sw t0, 0(s0)
"""


def handover(folder, config):
    body = HANDOVER
    if config.startswith("muon"):
        body = re.sub(r"\b(tmc|wspawn)", r"vx_\1", body.replace("0xff000000", "256")) + "vx_tmc zero\n"
        body = re.sub(r"\b([ls]w)( \w+, [04]\(s0\))", r"\1.shared\2", body)
        body = body.replace("sw.shared a0", "sw a0").replace("sw.shared s1", "sw s1")
        return write(folder, f".globl _start\n_start:\n{body}", "kernel.S")
    return write_assembly(folder, body)


@pytest.mark.parametrize("config", ["virgo-flash-ideal", "muon-ideal"])
def test_counters_and_trips_of_a_polling_loop_are_the_trace_s(tmp_path, config):
    kernel, options = handover(tmp_path, config), {"config": config, "settings": {"cores": 1}}
    modes = [{}, {"functional": True}, {"jitter": 1}, {"jitter": 2}]
    trips = set()
    for recorded in ({}, {"jitter": 1}, {"jitter": 2}):
        trace = record(kernel, tmp_path / "trace", **options, **recorded)
        wanted = simt.import_trace(trace).tiles["d0"].view("u4").tolist()
        trips.add(wanted[1])
        for mode in modes:
            run = simt.run(kernel, against_trace=trace, **options, **mode)
            assert [each["message"] for each in run.findings if each["kind"] == "trace"] == []
            assert (run.against_trace["whole"], run.tiles["d0"].view("u4").tolist()) == (True, wanted)
    assert (wanted[0], len(trips) > 1) == (42, True)


def test_a_poll_excuses_neither_a_value_that_was_never_stored_nor_the_data(tmp_path, monkeypatch):
    monkeypatch.setitem(follower._PATIENCE, Timed.FLAG, 200)
    kernel, options = handover(tmp_path, "virgo"), {**VIRGO, "settings": {"cores": 1}}
    text = record(kernel, tmp_path / "trace", **options).read_text()
    for old, hint in ("0x1}", "never has that value"), ("0x2a}", "loaded from 0xff000004"):
        trace = write(tmp_path, doctored("commit: wid=0.*LSU.*wb=1", old, old, "0x7}", text))
        assert hint in difference(simt.run(kernel, against_trace=trace, **options))["message"]


def test_data_that_only_the_rtl_was_given_is_a_difference(tmp_path):
    kernel = write_assembly(tmp_path, "li t0, 0xa0000000\nlw t1, 0(t0)")
    trace = record(kernel, tmp_path / "trace", loads={0xA000_0000: b"data"}, **VIRGO)
    assert "is a --load missing?" in difference(simt.run(kernel, against_trace=trace, **VIRGO))["message"]


def test_drift_is_put_down_to_the_line_and_stage_that_waited(tmp_path):
    body = "li t0, 0xa0000000\nfetch_start_0:\nlw t1, 0(t0)\nadd t1, t1, t1\nfetch_end_1:\nnop"
    kernel = write_assembly(tmp_path, body)
    trace = record(kernel, tmp_path / "trace", settings={"cores": 1, "dram.latency_cycles": 100}, **VIRGO)
    arguments = ["--config", "virgo-flash-ideal", "--set", "cores=1", "--set", "dram.latency_cycles=150"]
    arguments += ["--against-trace", str(trace), "--out", str(tmp_path / "run")]
    result = CliRunner().invoke(main, ["run", str(kernel), *arguments])
    drift = simt.open_run(tmp_path / "run").against_trace["drift"]
    assert (drift["lines"][0], drift["stages"][0]) == (
        {"name": "kernel.S:7", "cycles": 50},
        {"name": "fetch", "cycles": 50},
    )
    assert sum(line["cycles"] for line in drift["lines"]) == drift["cycles"] - drift["trace_cycles"]
    assert (result.exit_code, "+50.0 a warp at kernel.S:7" in result.output) == (0, True)


def test_gemmini_is_polled_as_often_as_in_the_trace_and_has_done_its_work(tmp_path):
    steps = [c.config_ld(0, 32, 0x3F800000, 8), c.command(2, 0xA000_0000, 8 << 48 | 8 << 32)]
    sent = "\n".join(f"{_assembly(step)}; sw t0, 0(s0)" for step in steps)
    wait = "1: lw t0, 0x20(s0); bnez t0, 1b; li t1, 0xff000000; lw t0, 252(t1)"
    kernel = write_assembly(tmp_path, f"li s0, {c.registers(256)}\n{sent}\n{wait}")
    options = {**VIRGO, "loads": {0xA000_0000: np.arange(64, dtype="f4")}}
    for recorded, followed in (20, 300), (300, 20):
        trace = record(
            kernel, tmp_path / "trace", settings={"cores": 1, "dram.latency_cycles": recorded}, **options
        )
        options["against_trace"] = trace
        for functional in (False, True):
            run = simt.run(
                kernel,
                settings={"cores": 1, "dram.latency_cycles": followed},
                functional=functional,
                **options,
            )
            assert (notes(run), run.against_trace["whole"]) == ("", True)
    write(tmp_path, doctored("commit", "0x427c0000}", "0x427c0000}", "0x0}", trace.read_text()), "trace")
    assert difference(simt.run(kernel, settings={"cores": 1}, **options))["simt"] == "0x427c0000"
