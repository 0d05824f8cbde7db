import hashlib
import pickle
import random
import struct
from pathlib import Path

import pytest

from simt.program import load_program, program_from_elf
from simt.program.listing import disassemble
from simt.program.names import plain_name
from simt.support.errors import SimtError
from simt.target.isa import load_isa

ISA = load_isa(("rv32i",))
FIRST_SEGMENT = 52


@pytest.fixture
def program(elf_path):
    return load_program(elf_path)


def patched(data, offset, layout, *values):
    data = bytearray(data)
    struct.pack_into(layout, data, offset, *values)
    return bytes(data)


def test_segments_hold_the_code_and_the_data(program, elf_path):
    code, data = program.segments
    assert (code.address, code.executable, data.address, data.executable) == (
        0x80000000,
        True,
        0x80001000,
        False,
    )
    assert data.data == struct.pack("<4i", 1, 2, 3, 4)
    assert data.size == 16 + 400 + 4
    assert program.entry == program.symbols["_start"].address
    assert program.symbols["table"] == (0x80001000, 16, False)
    assert program.sections[".data"] == (0x80001000, 16)
    assert program.sha256 == hashlib.sha256(elf_path.read_bytes()).hexdigest()


def test_an_address_is_named_after_its_function_not_a_label_inside(program):
    assert program.symbol_at(0x80000000) == "work"
    assert program.symbol_at(program.resolve("phase_two")) == "work+0x4"
    assert program.symbol_at(0x80001008) == "table+0x8"
    assert program.symbol_at(0x90000000) is None


def test_source_lines_and_inlined_calls(program):
    pc = next(int(line.split(":")[0], 16) for line in disassemble(program, ISA) if "xori" in line)
    file, line = program.source_at(pc)
    assert (Path(file).name, line) == ("tiny.cpp", 5)
    assert Path(file).is_file()
    assert program.inline_stack(pc) == (("inner", file, 5), ("outer", file, 8), ("work", file, 12))
    assert (program.source_at(0x80001000), program.inline_stack(0x80001000)) == (None, ())
    copy = pickle.loads(pickle.dumps(program))
    assert (copy, copy.source_at(pc)) == (program, (file, 5))


@pytest.mark.parametrize(
    "where",
    [0x80001000, "0x80001000", "0x8000_1000", "2147487744", "table", ".data", ".text + 0x1000", "work+4096"],
)
def test_ways_to_name_an_address(program, where):
    assert program.resolve(where) == 0x80001000


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("tabel+4", "did you mean 'table'"),
        ("tiles::cont", "did you mean 'tiles::count'"),
        ("c0000000", "0xc0000000"),
        ("table+0x80000000", "outside"),
        (-1, "outside"),
        ("", "no symbol"),
    ],
)
def test_a_bad_address_is_explained(program, where, message):
    with pytest.raises(SimtError, match=message):
        program.resolve(where)


def test_the_listing_names_labels_and_jump_targets(program):
    lines = list(disassemble(program, ISA))
    assert lines[:4] == ["work:", "  80000000:  00000013  nop", "", "phase_two:"]
    assert any(line.endswith("jal ra, 0x80000000 <work>") for line in lines)
    assert not any(".word" in line for line in lines)


@pytest.mark.parametrize(
    ("mangled", "plain"),
    [
        ("main", "main"),
        ("_ZL4tile", "tile"),
        ("_Z4gemmILi8EEvPf", "gemm"),
        ("_ZN12_GLOBAL__N_14stepEv", "step"),
        ("_ZNK4Tile4sizeEv", "Tile::size"),
        ("_ZN4TileC2Ev", "_ZN4TileC2Ev"),
        ("_Z99short", "_Z99short"),
    ],
)
def test_plain_names(mangled, plain):
    assert plain_name(mangled) == plain


@pytest.mark.parametrize(
    ("patch", "message"),
    [
        ((0, "4s", b"MZ"), "not an ELF"),
        ((18, "<H", 62), "x86-64"),
        ((4, "B", 2), "64-bit"),
        ((5, ">B10xHH", 2, 2, 243), "big-endian"),
        ((16, "<H", 1), "object file"),
        ((36, "<I", 3), "compressed"),
        ((36, "<I", 4), "double-precision"),
        ((24, "<I", 0), "entry point"),
        ((44, "<H", 0), "nothing to load"),
        ((FIRST_SEGMENT + 12, "<I", 0xFFFFFFF0), "past the 32-bit address space"),
        ((FIRST_SEGMENT + 16, "<I", 0x7000_0000), "truncated"),
        ((FIRST_SEGMENT + 20, "<I", 0x7000_0000), "limit is 1024 MiB"),
        ((FIRST_SEGMENT + 20, "<I", 0x2000), "overlap"),
        ((FIRST_SEGMENT + 20, "<I", 4), "corrupt"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusable_files_are_explained(program, patch, message):
    with pytest.raises(SimtError, match=message) as caught:
        program_from_elf(patched(program.image, *patch), "bad.elf")
    assert caught.value.place == "bad.elf"
    assert caught.value.cure


def test_every_truncation_is_noticed(program):
    for length in range(4, len(program.image)):
        with pytest.raises(SimtError, match="truncated"):
            program_from_elf(program.image[:length], "cut.elf")


def test_a_corrupt_file_is_refused_or_fully_usable(program):
    rng = random.Random(4)
    refused = 0
    for _ in range(150):
        data = bytearray(program.image)
        for _ in range(rng.randint(1, 8)):
            data[rng.randrange(rng.choice([150, len(data), len(data)]))] = rng.choice(
                [0, 255, rng.randrange(256)]
            )
        try:
            damaged = program_from_elf(data, "damaged.elf")
        except SimtError:
            refused += 1
            continue
        assert all(len(s.data) <= s.size <= 2**32 - s.address for s in damaged.segments)
        assert all(isinstance(line, str) for line in disassemble(damaged, ISA))
        assert all(isinstance(frame.line, int) for frame in damaged.inline_stack(0x8000000C))
    assert 0 < refused < 150
