"""Programs with no symbols: Intel hex and raw images."""

import pytest

from simt.program import Segment, load_program
from simt.program.listing import disassemble
from simt.support.errors import SimtError
from simt.target.isa import load_isa

BASE, NOP, END = ":0200000480007A", ":0400000013000000E9", ":00000001FF"


def load_hex(folder, *lines, encoding="ascii"):
    (folder / "test.hex").write_bytes("\r\n".join(lines).encode(encoding))
    return load_program(folder / "test.hex")


@pytest.mark.parametrize("encoding", ["ascii", "utf-8-sig", "utf-16"])
def test_adjacent_records_join_in_any_order(tmp_path, encoding):
    lines = BASE, ":040004006780000011", NOP, "", ":02100000aabb89", ":040000058000000473", END, ""
    program = load_hex(tmp_path, *lines, encoding=encoding)
    assert program.entry == 0x80000004
    assert program.segments == (
        Segment(0x80000000, bytes.fromhex("1300000067800000"), 8, True),
        Segment(0x80001000, b"\xaa\xbb", 2, True),
    )


def test_the_entry_defaults_to_the_reset_address_then_the_lowest(tmp_path):
    assert load_hex(tmp_path, NOP, BASE, NOP, END).entry == 0x80000000
    assert load_hex(tmp_path, ":020000021000EC", NOP, END).entry == 0x10000


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ((BASE, NOP), "no end record"),
        ((BASE, NOP[:-1] + "0", END), r"checksum is wrong\s+at .*test.hex:2"),
        ((BASE, NOP[:-4], END), "not a whole"),
        (("@00000000", "00000013"), "not a whole"),
        ((":00000009F7", END), "no record of type 9"),
        ((BASE, NOP, NOP, END), "overlap"),
        ((BASE, NOP, END, NOP), "after its end"),
        ((":02000004FFFFFC", ":04FFFE0013000000EC", END), "past the 32-bit"),
        ((END,), "nothing to load"),
    ],
)
def test_bad_hex_is_explained(tmp_path, lines, message):
    with pytest.raises(SimtError, match=message):
        load_hex(tmp_path, *lines)


def test_a_raw_image_runs_from_the_reset_address(tmp_path):
    (tmp_path / "raw.bin").write_bytes(bytes.fromhex("6f000000") + bytes(400))
    program = load_program(tmp_path / "raw.bin")
    assert (program.name, program.entry, program.segments[0].size) == ("raw.bin", 0x80000000, 404)
    assert (program.symbol_at(program.entry), program.source_at(program.entry)) == (None, None)
    assert list(disassemble(program, load_isa(("rv32i",)))) == [
        "  80000000:  0000006f  j 0x80000000",
        "  80000004:  00000000  .word 0x00000000",
        "  ...",
    ]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("kernl.elf", "did you mean .*kernel.elf"),
        ("kernel.elf", "not an ELF"),
        ("empty.bin", "empty"),
        (".", "folder"),
    ],
)
def test_a_wrong_path_is_explained(tmp_path, name, message):
    (tmp_path / "kernel.elf").write_text("hello")
    (tmp_path / "empty.bin").touch()
    with pytest.raises(SimtError, match=message):
        load_program(tmp_path / name)
