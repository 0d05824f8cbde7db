"""Tiles of the MX unit's formats. The bytes here are worked out by hand from the formats' definitions."""

import base64

import ml_dtypes
import numpy as np
import pytest

import simt
from simt.results.export import export_tile

DATA, SLOT = 0xA0000000, 0xD0000000
COPY = f"""
.globl _start
_start:
  li a0, {DATA}
  li a1, {SLOT}
  lw a2, 0(a0)
  sw a2, 0(a1)
  lw a2, 4(a0)
  sw a2, 4(a1)
done:
  .insn r 0x0b, 0, 0, x0, x0, x0
"""
NIBBLES = bytes.fromhex("10 32 54 76 f9 0a")
CASES = {
    "e4m3": (bytes.fromhex("38 7e 01 c0 00 30"), [[1, 448, 2**-9], [-2, 0, 0.5]]),
    "e8m0": (bytes.fromhex("7f 80 00 fe 7e 6b"), [[1, 2, 2.0**-127], [2.0**127, 0.5, 2**-20]]),
    "e2m1": (NIBBLES, [[0, 0.5, 1], [1.5, 2, 3], [4, 6, -0.5], [-6, -1, 0]]),
    "e2m1/rows": (NIBBLES, [[0, 1, 2], [0.5, 1.5, 3], [4, -0.5, -1], [6, -6, 0]]),
    "u4/rows": (NIBBLES, [[0, 2, 4], [1, 3, 5], [6, 9, 10], [7, 15, 0]]),
    "e3m2": (bytes.fromhex("cc 17 b0 00 00 fc"), [[1, 28, 1 / 16, -1], [0, 0, 0, -28]]),
}


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    source = tmp_path_factory.mktemp("small") / "copy.S"
    source.write_text(COPY)
    return lambda **options: simt.run(source, functional=True, **options)


@pytest.mark.parametrize("name", CASES)
def test_a_tile_is_loaded_dumped_stored_and_checked_as_numbers(copy, name, tmp_path):
    data, numbers = CASES[name]
    numbers = np.array(numbers, np.float64)
    region = f"{SLOT}:{name}:{len(numbers)}x{len(numbers[0])}"
    dumps = {"c": region, "raw": f"{SLOT}:u8:6"}
    run = copy(
        loads={f"{DATA}:{name}": numbers}, dumps=dumps, probes={"p": f"{region}@done"}, out=tmp_path / "run"
    )
    assert run.tiles["raw"].tobytes() == data
    stored = simt.open_run(tmp_path / "run")
    for tile in ("c", "p.done.0"):
        assert stored.tiles[tile].dtype == run.tiles["c"].dtype
        assert np.array_equal(stored.tiles[tile].astype(np.float64), numbers)
    export_tile(stored.tile_records["c"], tmp_path / "c.bin")
    assert (tmp_path / "c.bin").read_bytes() == data
    assert simt.check(copy(loads={DATA: data}, dumps=dumps), stored, tiles=["c"])
    shown = numbers.astype("<f4").tobytes()
    assert base64.b64encode(shown).decode() in simt.report(stored)
    assert simt.check(stored, {"c": data})
    for reference in (numbers, run.tiles["c"]):
        stored.assert_tile("c", reference)
    numbers[1, 2] = 3 * numbers[1, 2] + 2.0**-20
    with pytest.raises(AssertionError, match=r"1 of \d+ wrong.*row 1, column 2"):
        stored.assert_tile("c", numbers)


def test_a_golden_keeps_each_format_and_sees_one_changed_element(tmp_path):
    (tmp_path / "copy.S").write_text(COPY)
    dumps = ", ".join(f'"{name.replace("/", "_")}" = "{SLOT}:{name}:2x4"' for name in CASES)
    case = f'[copy]\nkernel = "copy.S"\nfunctional = true\nloads = {{ {DATA} = "x.bin" }}'
    (tmp_path / "cases.toml").write_text(f"{case}\ndumps = {{ {dumps} }}")
    (tmp_path / "x.bin").write_bytes(NIBBLES + b"\x7f\xff")  # NaN in e4m3, and in e8m0
    assert simt.golden(tmp_path).cases["copy"].status == "new"
    assert simt.golden(tmp_path, check=True).cases["copy"].status == "unchanged"
    (tmp_path / "x.bin").write_bytes(b"\x11" + NIBBLES[1:] + b"\x7f\xff")
    changed = simt.golden(tmp_path, check=True)
    assert not changed
    assert str(changed).count("1 of 8 elements changed") == len(CASES)


def test_a_flat_slot_is_read_in_the_type_of_its_reference(copy):
    numbers = np.array(CASES["e2m1"][1]).astype(ml_dtypes.float4_e2m1fn)
    run = copy(loads={DATA: numbers})
    run.assert_tile("d0", numbers)
    with pytest.raises(AssertionError, match="is expected"):
        run.assert_tile("d0", numbers.ravel()[:8])
    with pytest.raises(AssertionError, match="wrong"):
        run.assert_tile("d0", numbers[::-1])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"dumps": {"c": "0:e5m2:4"}}, "unknown element type 'e5m2'"),
        ({"dumps": {"c": "0:e2m1:3"}}, "a multiple of 2 elements"),
        ({"dumps": {"c": "0:e3m2:6"}}, "a multiple of 4 elements"),
        ({"dumps": {"c": "0:e2m1/rows:3x4"}}, "an even number of rows"),
        ({"dumps": {"c": "0:e4m3/rows:4x4"}}, "only e2m1 and u4"),
        ({"loads": {"0:e2m1": [1, 7.0]}}, "e2m1 cannot hold"),
        ({"loads": {"0:e2m1": [1, np.nan]}}, "e2m1 cannot hold"),
        ({"loads": {"0:e4m3": [np.inf]}}, "e4m3 cannot hold"),
        ({"loads": {"0:e8m0": [0.0]}}, "e8m0 cannot hold"),
        ({"loads": {"0:u4": [1, 16]}}, "u4 cannot hold"),
    ],
)
def test_what_does_not_fit_is_refused(copy, options, words):
    with pytest.raises(simt.SimtError, match=words):
        copy(**options)
