import numpy as np
import pytest

import simt
from simt.engine.host.probes import writers
from tests.helpers.debugged import TABLE, line_of, run_assembly, run_rounds

ALL_LANES = "li t0, -1\ntmc t0\ncsrr a0, mhartid\n"


def test_each_element_of_a_stored_run_names_its_warp_lane_and_line(tmp_path):
    run_rounds(tmp_path, dumps={"last": TABLE}, probes={"t": f"{TABLE}@fill[1]"}, out=tmp_path / "out")
    run, source = simt.open_run(tmp_path / "out"), tmp_path / "kernel.S"
    for tile, label in (("last", "spoiling"), ("t.fill.1", "filling")):
        for index in np.ndindex(4, 8):
            write = run.last_write(tile, index)
            assert (write.by, write.core, write.warp, write.lane, write.symbol) == ("lane", 0, *index, label)
            assert write.source[0][1] == line_of(source, f"{label}:") + 1


def test_the_cycle_is_that_in_which_the_store_issued(tmp_path):
    write = run_rounds(tmp_path, rounds=1, dumps={"last": TABLE}).last_write("last", (3, 0))
    before, after = (
        run_rounds(tmp_path, rounds=1, dumps={"last": TABLE}, stop_at=write.cycle + extra) for extra in (0, 1)
    )
    assert (before.tiles["last"][3, 0], after.tiles["last"][3, 0]) == (24, 0xFFFFFFFF)


def test_debug_slots_need_no_option_and_come_in_the_order_of_their_first_writes(tmp_path):
    stores = "".join(f"li t0, 0x{slot}000000\nsw t0, 4(t0)\n" for slot in ("e3", "d0", "d7", "e3"))
    run = run_assembly(tmp_path, stores, functional=True)
    assert list(run.tiles) == ["e3", "d0", "d7"]
    assert run.last_write("e3", 1).pc > run.last_write("d7", 1).pc > run.last_write("d0", -1).pc
    assert run.last_write("e3", 1).cycle is None
    assert str(run.last_write("e3", 0)) == "never written"


@pytest.mark.parametrize("config", ["radiance", "vortex"])
def test_of_lanes_that_store_to_one_word_the_writer_is_the_one_whose_value_stays(tmp_path, config):
    body = f"{ALL_LANES}srli t1, a0, 1\nslli t1, t1, 2\nli t0, 0xc0000000\nadd t0, t0, t1\nsw a0, 0(t0)"
    run = run_assembly(tmp_path, body, config=config, dumps={"x": "0xc0000000:u32:4"})
    assert [run.last_write("x", index).lane for index in range(4)] == run.tiles["x"].tolist()


def test_a_partial_mask_credits_the_right_lanes(tmp_path):
    body = f"{ALL_LANES}slli t1, a0, 2\nli t0, 0xc0000040\nadd t0, t0, t1\n"
    body += "sw a0, -64(t0)\nli t1, 0x64\ntmc t1\nsw a0, 0(t0)"
    run = run_assembly(tmp_path, body, dumps={"x": "0xc0000040:u32:8"})
    assert [run.last_write("x", index).lane for index in range(8)] == [None, None, 2, None, None, 5, 6, None]


def test_narrow_and_wide_elements_have_their_own_writers(tmp_path):
    body = f"{ALL_LANES}li t0, 0xc0000000\nadd t1, t0, a0\nsb a0, 0(t1)\nlater: sh a0, 6(t0)"
    run = run_assembly(tmp_path, body, dumps={"bytes": "0xc0000000:u8:8", "wide": "0xc0000000:u64:1"})
    assert [run.last_write("bytes", index).lane for index in range(8)] == [0, 1, 2, 3, 4, 5, 0, 0]
    assert run.last_write("wide", 0).symbol == "later"


def test_what_the_host_loaded_is_told_apart(tmp_path):
    options = {"loads": {0xD0000000: np.ones(2, np.float32)}, "dumps": {"x": "0xd0000000:f32:2"}}
    run = run_assembly(tmp_path, "li t0, 0xd0000000\nsw t0, 4(t0)", **options)
    assert [run.last_write(tile, index).by for tile in ("x", "d0") for index in (0, 1)] == [
        "host",
        "lane",
    ] * 2


def test_a_tile_past_the_limit_has_no_record_but_a_dump_of_its_part_has(tmp_path, monkeypatch):
    monkeypatch.setattr(writers, "MAX_RECORDS", 1 << 14)
    dumps = {"huge": "0xc0000000:u32:100000", "part": "0xc0020000:u32:4"}
    run = run_assembly(tmp_path, "li t0, 0xc0020000\nsw t0, 0(t0)", dumps=dumps)
    assert run.last_write("part", 0).lane == 0
    with pytest.raises(simt.SimtError, match="did not record"):
        run.last_write("huge", 0x8000)


@pytest.mark.parametrize("index", [3, (4, 0), (0, -9), (0, 0, 0), (0.5, 1), "x"])
def test_an_index_outside_the_tile_is_refused(tmp_path, index):
    with pytest.raises(simt.SimtError, match="has no element"):
        run_rounds(tmp_path, rounds=1, dumps={"last": TABLE}).last_write("last", index)


def test_a_folder_with_the_new_files_can_be_replaced_and_damage_is_reported(tmp_path):
    out = tmp_path / "out"
    run_rounds(tmp_path, dumps={"last": TABLE}, stop_at="spoil", out=out)
    (out / "writers/last.npy").write_bytes((out / "writers/last.npy").read_bytes()[:-16])
    with pytest.raises(simt.SimtError, match="damaged"):
        simt.open_run(out)
    run_rounds(tmp_path, out=out)
    assert not (out / "warps.json").exists()
    assert not list((out / "writers").iterdir())


@pytest.mark.parametrize("functional", [False, True])
def test_gemmini_is_a_writer_too(functional):
    run = simt.run("gemm", config="virgo-fp16", params={"n": 128, "style": "virgo"}, functional=functional)
    run.assert_ok()
    first, last = run.last_write("c", (0, 0)), run.last_write("c", (-1, -1))
    assert (first.by, first.lane, last.by) == ("gemmini", None, "gemmini")
    assert "virgo" in str(first)
    assert functional or first.cycle < last.cycle < run.cycles
