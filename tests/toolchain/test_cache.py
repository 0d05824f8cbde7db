import errno
import os
import subprocess
import sys

import pytest

from simt import SimtError
from simt.support.paths import cached_bytes, write_atomically
from simt.toolchain import compile_file, compile_text, compiler_version, compiling, stages
from tests.toolchain.built import MACHINE, MAIN, words

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX file names or scripts")


def follow(source, edits, **options):
    """Each edit makes x one more, from 1."""
    for expected, (file, text) in enumerate(edits, 1):
        file.parent.mkdir(exist_ok=True)
        file.write_text(text)
        assert words(compile_file(source, MACHINE, **options), "x") == [expected]


def test_a_warm_build_starts_no_process(monkeypatch):
    text = "".join(f"#include <{name}.h>\n" for name in ("simt", "float", "limits", "stdarg", "stddef"))
    first = compile_text(text + MAIN, ".cpp", MACHINE), compiler_version()
    monkeypatch.setattr(subprocess, "run", None)
    assert (compile_text(text + MAIN, ".cpp", MACHINE), compiler_version()) == first
    assert first[1].startswith("clang version")


@pytest.mark.parametrize(
    "name", ["my headers", pytest.param('a\\b $#:"\té\udcff', marks=posix)], ids=["space", "odd"]
)
def test_any_change_to_what_is_included_rebuilds(tmp_path, name):
    source, headers = tmp_path / "my kernel.c", tmp_path / name
    headers.mkdir()
    source.write_text('#include "a.h"\nint x = X;\n' + MAIN)
    (headers / "b.h").write_text("#define X 3")
    edits = [
        (headers / "a.h", "#define X 1"),
        (headers / "a.h", "#define X 2"),
        (headers / "a.h", '#include "b.h"'),
        (headers / "b.h", "#define X 4"),
        (tmp_path / "a.h", "#define X 5"),  # a new file, found before the old one
    ]
    follow(source, edits, include_dirs=[headers])


def test_a_new_header_beside_the_one_that_includes_it_rebuilds(tmp_path):
    source = tmp_path / "kernel.c"
    source.write_text('#include "inner/a.h"\nint x = X;\n' + MAIN)
    (tmp_path / "b.h").write_text("#define X 1")
    edits = [(tmp_path / "inner/a.h", '#define B "b.h"\n#include B'), (tmp_path / "inner/b.h", "#define X 2")]
    follow(source, edits, include_dirs=[tmp_path])


@pytest.mark.parametrize("name", ['"tuning.h"', "NAME"])
def test_a_file_that_is_only_tested_for_rebuilds_when_it_comes_and_goes(tmp_path, name):
    source = tmp_path / "kernel.c"
    text = f'#define NAME "tuning.h"\n#if __has_include({name})\nint x = 2;\n#else\nint x = 1;\n#endif\n'
    follow(source, [(source, text + MAIN), (tmp_path / "tuning.h", "")])
    (tmp_path / "tuning.h").unlink()
    assert words(compile_file(source, MACHINE), "x") == [1]


@pytest.mark.parametrize(
    ("name", "text", "folder"),
    [
        ("k.S", '.macro put name\n.INCBIN "\\name"\n.endm\n.globl _start\n_start: x: put data', "source"),
        ("k.s", '.globl _start\n_start: x: .incbin "data"', "working"),
        ("k.c", '#define F "data"\n__asm__(".data; x: .incbin \\"" F "\\"");' + MAIN, "working"),
        ("k.c", 'char x[] = {\n#embed "data"\n};' + MAIN, "source"),
    ],
    ids=["macro", "plain", "inline", "embed"],
)
def test_changed_embedded_data_rebuilds(tmp_path, monkeypatch, name, text, folder):
    for made in ("source", "working"):
        (tmp_path / made).mkdir()
    monkeypatch.chdir(tmp_path / "working")
    source = tmp_path / "source" / name
    source.write_text(text + "\n")
    follow(source, [(tmp_path / folder / "data", f"{chr(value)}\0\0\0") for value in (1, 2)])


def test_an_edit_during_a_build_is_not_kept_under_the_old_text(tmp_path, monkeypatch):
    source = tmp_path / "kernel.c"
    source.write_text("int x = 1;" + MAIN)

    def edit_and_compile(*arguments):
        source.write_text("int x = 2;" + MAIN)
        return compiling.compile_object(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(stages, "compile_object", edit_and_compile)
        assert words(compile_file(source, MACHINE), "x") == [2]
    follow(source, [(source, "int x = 1;" + MAIN)])


def test_every_damaged_file_of_a_build_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setenv("SIMT_CACHE_DIR", str(tmp_path))
    first = compile_text(MAIN, ".c", MACHINE), compiler_version()
    files = {file: file.read_bytes() for file in tmp_path.glob("*/*") if file.suffix != ".lock"}
    assert {file.parent.name for file in files} == {"build", "runtime", "sources"}
    for file in files:
        file.write_bytes(b"")
    assert (compile_text(MAIN, ".c", MACHINE), compiler_version()) == first
    assert {file: file.read_bytes() for file in files} == files


def test_a_cut_flipped_or_swapped_file_is_never_returned(tmp_path, monkeypatch):
    monkeypatch.setenv("SIMT_CACHE_DIR", str(tmp_path))
    for name in ("one", "two"):
        cached_bytes("kind", name, name.encode)
    file = tmp_path / "kind" / "one"
    whole = file.read_bytes()
    for damaged in (whole[:-1], whole[1:], b"O" + whole[1:], file.with_name("two").read_bytes()):
        file.write_bytes(damaged)
        assert cached_bytes("kind", "one", b"one".lower) == b"one"


def test_a_full_disk_is_named_and_loses_nothing(tmp_path, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "file").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="No space"):
        write_atomically(tmp_path / "file", b"new")
    assert [(file.name, file.read_bytes()) for file in tmp_path.iterdir()] == [("file", b"old")]
    monkeypatch.setenv("SIMT_CACHE_DIR", str(tmp_path))
    with pytest.raises(SimtError, match="the disk is full"):
        compile_text(MAIN, ".c", MACHINE)


@posix
def test_the_compilers_full_disk_is_named(tmp_path):
    clang = tmp_path / "clang"
    complaint = "fatal error: error in backend: IO failure on output stream: No space left on device"
    clang.write_text(f"#!{sys.executable}\nraise SystemExit({complaint!r})\n")
    clang.chmod(0o755)
    with pytest.raises(SimtError, match="the disk is full"):
        compile_text(MAIN, ".c", MACHINE, clang=str(clang))


def test_a_failure_of_the_build_is_not_blamed_on_the_cache(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        cached_bytes("build", "never-made", (tmp_path / "absent").read_bytes)
