import gzip
import random
import re

import numpy as np
import pytest
from click.testing import CliRunner

import simt
from simt.cli import main
from simt.results.rtl import stream
from tests.helpers.debugged import run_assembly
from tests.helpers.rtl_traces import SAMPLES, TILES_LOG, exchange_database, store_line, write

D0, SHARED = 0xD000_0000, 0xFF00_0000
EXCHANGED = {"out": "0x20000000:f32:64"}


def words(run, tile="d0"):
    return run.tiles[tile].view(np.uint32).tolist()


def notes(run):
    return " ".join(note["message"] for note in run.notes)


def assert_the_sample_s_tiles(run):
    assert run.tiles["d0"].tolist() == [i / 2 - 8 for i in range(128)]
    assert run.tiles["e0"].tolist() == [i * i * (i % 2) for i in range(64)]
    assert run.written("e0").tolist() == [False, True] * 32
    assert (run.tiles["e1"].tolist(), words(run, "e2")) == ([100, 101, 102, 103], [0x3FC00001] * 4)


@pytest.fixture(scope="module")
def simulated():
    return simt.run(SAMPLES / "tiles.S", config="virgo-flash-ideal", functional=True)


def test_virgo_s_log_gives_its_tiles_and_writers(tmp_path):
    simt.import_trace(SAMPLES / "tiles.log.gz", out=tmp_path, dumps={"s": "shared:f32:64"})
    run = simt.open_run(tmp_path)
    assert_the_sample_s_tiles(run)
    assert run.tiles["s"].tolist() == list(range(64))
    assert (run.cycles, run.marked_cycles, run.warp_instructions, run.notes) == (951, 696, 444, [])
    assert run.imported["skipped_lines"] == sum("(#" not in line for line in TILES_LOG.splitlines())
    write = run.last_write("s", 43)
    assert (write.core, write.warp, write.lane, write.pc) == (2, 1, 3, 0x80000048)
    assert run.last_write("e0", 2).by == "nobody"


def _intruded(text):
    return re.sub(r"(req-wr: .{40})", r"\1TRACEWR element.traceTLNode: ff040000 000a6b6f f\n", text)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", ""),
        lambda text: text.replace("\n", "\n\0noise: 12 \xff"),
        lambda text: text.replace(")\n", ") glued on\n"),
        lambda text: re.sub(r".*core-req-wr.*\n", "", text),
        lambda text: re.sub(r".*(mem-req-wr|decode).*\n", "", text),
        lambda text: re.sub(r"(core-req-wr: .{99})", r"\1oops\n", text),
        lambda text: gzip.compress(text[:9999].encode()) + gzip.compress(text[9999:].encode()),
        _intruded,
    ],
)
def test_a_log_as_people_keep_it_gives_the_same_tiles(tmp_path, change):
    assert_the_sample_s_tiles(simt.import_trace(write(tmp_path, change(TILES_LOG))))


@pytest.mark.parametrize("newline", ["\n", ""])
def test_no_line_is_lost_between_pieces(tmp_path, monkeypatch, newline):
    monkeypatch.setattr(stream, "_PIECE_BYTES", 997)
    run = simt.import_trace(write(tmp_path, gzip.compress(TILES_LOG.replace("\n", newline).encode())))
    assert_the_sample_s_tiles(run)
    assert (run.warp_instructions, run.imported["damaged"]) == (444, 0)


@pytest.mark.parametrize("how", ["in a line", "after a line", "gzip"])
def test_a_log_that_is_cut_short_is_read_as_far_as_it_goes(tmp_path, simulated, how):
    end = TILES_LOG.index("addr={0x38000")
    packed = gzip.compress(TILES_LOG.encode())
    cuts = {"in a line": TILES_LOG[:end], "gzip": packed[: len(packed) * 6 // 10]}
    run = simt.import_trace(write(tmp_path, cuts.get(how, TILES_LOG[: TILES_LOG.rindex("\n", 0, end) + 1])))
    assert "cut short" in notes(run)
    assert run.written("d0").any()
    assert not simt.check(run, simulated)
    assert not simt.check(simulated, run)


def test_the_rtl_and_simt_check_each_other(tmp_path, simulated):
    run = simt.import_trace(SAMPLES / "tiles.log.gz")
    assert simt.check(run, simulated, tolerance=0)
    assert simt.check(simulated, run, tolerance=0)
    run = simt.import_trace(write(tmp_path, re.sub(r".*0x38400.*\n", "", TILES_LOG)))
    assert "'e1'" in str(simt.check(run, simulated))
    assert "nothing for 'e1'" in str(simt.check(simulated, run))


def test_a_slot_stands_for_the_tile_that_simt_names(tmp_path):
    body, dumps = f"li t0, {D0}\nli t1, 7\nsw t1, 0(t0)", {"seven": f"{D0}:u32:1"}
    named = run_assembly(tmp_path, body, functional=True, dumps=dumps)
    for word in (7, 8):
        run = simt.import_trace(write(tmp_path, store_line(10, {0: (D0, 15, word)})))
        assert bool(simt.check(run, named)) == bool(simt.check(named, run)) == (word == 7)


def test_what_only_the_host_loaded_does_not_pass(tmp_path):
    dumps = {"x": "0xa0000000:u32:2"}
    loaded = run_assembly(tmp_path, "", functional=True, dumps=dumps, loads={0xA000_0000: bytes(8)})
    run = simt.import_trace(write(tmp_path, store_line(10, {0: (0xA000_0000, 15, 0)})), dumps=dumps)
    assert not simt.check(run, loaded)
    assert not simt.check(loaded, run)


def test_partial_and_overlapping_stores_leave_what_bytes_would(tmp_path):
    pick, memory, writers, lines = random.Random(1), {}, {}, []
    for number in range(60):
        lanes = {
            n: (D0 + 4 * pick.randrange(64), pick.choice([1, 2, 4, 8, 3, 12, 15]), pick.getrandbits(32))
            for n in range(4)
        }
        lines.append(store_line(10 * number, lanes, number % 4, number))
        for lane, (address, enables, word) in reversed(lanes.items()):
            for byte in (byte for byte in range(4) if enables >> byte & 1):
                memory[address - D0 + byte] = word >> 8 * byte & 255
                writers[address - D0 + byte] = (4 * number, number % 4, lane)
    run = simt.import_trace(write(tmp_path, "".join(lines)), dumps={"b": f"{D0}:u8:256"})
    assert run.tiles["b"].tolist() == [memory.get(at, 0) for at in range(256)]
    assert run.written("b").tolist() == [at in memory for at in range(256)]
    found = {at: run.last_write("b", at) for at in writers}
    assert {at: (each.cycle, each.core, each.lane) for at, each in found.items()} == writers


def test_unknown_digits_count_only_in_bytes_that_are_written(tmp_path):
    lanes = {0: (D0, 15, 1), 1: (D0 + 4, 15, 2), 2: (D0 + 8, 15, 3)}
    later = {0: (D0, 3, "0xxxxx0007"), 1: (D0 + 4, 15, "0xx")}
    run = simt.import_trace(write(tmp_path, store_line(10, lanes) + store_line(20, later, number=1)))
    assert (words(run), run.written("d0").tolist()) == ([7, 0, 3], [True, False, True])
    assert "1 stored word had unknown digits" in notes(run)


def test_shared_memory_is_the_first_cluster_s(tmp_path):
    log = "".join(store_line(core, {0: (SHARED, 15, core)}, core) for core in range(8))
    assert words(simt.import_trace(write(tmp_path, log), dumps={"s": "shared:u32:1"}), "s") == [3]


@pytest.mark.parametrize("is_packed", [False, True])
def test_radiance_s_database_gives_its_stores(tmp_path, is_packed):
    path = SAMPLES / "exchange.sqlite.gz" if is_packed else exchange_database(tmp_path)
    before = path.read_bytes(), sorted(path.parent.iterdir())
    run = simt.import_trace(path, dumps={**EXCHANGED, "s": "shared:f32:64"})
    own = [t * t if t % 2 else 2 * t for t in range(64)]
    assert (run.tiles["s"].tolist(), run.tiles["out"].tolist()) == (
        own,
        [own[t] + own[t ^ 48] for t in range(64)],
    )
    assert str(run.last_write("out", 33)) == "last written in cycle 3,150 by core 1, lane 1"
    assert (path.read_bytes(), sorted(path.parent.iterdir())) == before


def test_a_database_s_stores_take_effect_as_they_were_sent(tmp_path):
    rows = f"(NULL,1,1,0,50,60,1,{D0 + 2},2,0xbeef), (NULL,0,0,0,40,90,1,{D0},4,-1), "
    rows += f"(NULL,0,0,0,70,91,0,{D0},4,5)"
    run = simt.import_trace(exchange_database(tmp_path, f"INSERT INTO dmem VALUES {rows}"))
    assert (words(run), run.last_write("d0", 0).core) == ([0xBEEFFFFF], 3)


def test_a_database_that_is_cut_short_is_read_as_far_as_it_goes(tmp_path):
    numbers = "WITH RECURSIVE n(i) AS (SELECT 0 UNION SELECT i + 1 FROM n WHERE i < 3000)"
    path = exchange_database(
        tmp_path, f"{numbers} INSERT INTO dmem SELECT NULL,0,0,0,i,i,1,{D0}+4*i,4,i FROM n"
    )
    run = simt.import_trace(write(tmp_path, path.read_bytes()[:-20_000], "cut.sqlite"))
    assert "cut short" in notes(run)
    assert 1000 < len(words(run)) < 3000
    assert words(run) == list(range(len(words(run))))


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"hello\n",
        gzip.compress(b"hello\n", mtime=0),
        b"\x1f\x8bnot gzip at all",
        b"SQLite format 3\0" + bytes(999),
    ],
)
def test_a_file_with_no_trace_is_refused(tmp_path, content):
    with pytest.raises(simt.SimtError):
        simt.import_trace(write(tmp_path, content), out=tmp_path / "out")
    assert not (tmp_path / "out" / "run.json").exists()


def test_other_things_are_refused_by_name(tmp_path):
    other = exchange_database(tmp_path, "DROP TABLE inst", "DROP TABLE dmem", "DROP TABLE smem")
    cases = {other: "no RTL trace", tmp_path: "cannot read", SAMPLES / "exchange.out.gz": "no stores"}
    for path, cause in cases.items():
        with pytest.raises(simt.SimtError, match=cause):
            simt.import_trace(path)
    with pytest.raises(simt.SimtError, match="--program"):
        simt.import_trace(SAMPLES / "tiles.log.gz", dumps={"t": "table:f32:4"})


def test_the_commands_take_an_imported_run(tmp_path):
    rtl, sim, elf = (str(tmp_path / name) for name in ("rtl", "sim", "tiles.elf"))
    simt.build(SAMPLES / "tiles.S", config="virgo-flash-ideal", out=elf)
    simt.run(elf, config="virgo-flash-ideal", out=sim)
    for arguments, shown in (
        (["import", str(SAMPLES / "tiles.log.gz"), "--out", rtl, "--program", elf], "other lines skipped"),
        (["inspect", rtl], "imported from the RTL"),
        (["inspect", rtl, "e1", "--element", "2"], "tiles.S:"),
        (["check", rtl, "--against", sim, "--cycles", "1"], "all 4 tiles pass"),
        (["report", rtl, "--against", sim], "wrote"),
        (["compare", rtl, sim], "cycles"),
    ):
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert (result.exit_code, shown in result.output) == (0, True), result.output


def test_a_slot_that_only_the_rtl_stored_to_fails_the_check(tmp_path):
    sim = simt.run(SAMPLES / "tiles.S", config="virgo-flash-ideal", functional=True)
    rtl = simt.import_trace(write(tmp_path, TILES_LOG + store_line(2400, {0: (0xE500_0000, 15, 1)})))
    assert "the RTL stored to 'e5'" in str(simt.check(rtl, sim))
    assert (bool(simt.check(rtl, sim)), bool(simt.check(rtl, sim, tiles=["d0"]))) == (False, True)


def test_an_element_that_the_rtl_never_stored_is_not_called_close(tmp_path):
    lacking = re.sub(r".*core2.*req-wr.*0x38400002.*\n", "", TILES_LOG)
    whole, rtl = (simt.import_trace(write(tmp_path, text)) for text in (TILES_LOG, lacking))
    assert str(simt.check(whole, rtl)).splitlines()[0].endswith("expected no write")


def test_an_import_without_tiles_says_how_to_get_some(tmp_path):
    assert "--dump" in simt.import_trace(exchange_database(tmp_path)).notes[0]["message"]
