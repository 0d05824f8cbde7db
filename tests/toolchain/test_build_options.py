"""Further sources, flags and linker scripts, from each way in."""

from pathlib import Path

import pytest
from click.testing import CliRunner

import simt
from simt.cli import main
from simt.program import program_from_elf
from simt.regression.cases import read_cases
from simt.support.errors import SimtError
from simt.toolchain import compile_file
from tests.toolchain.built import MACHINE, MAIN, words


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, text):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text + "\n")
        return Path(name)

    return write


def test_a_program_of_three_languages_with_its_own_script(write):
    write(
        "main.cpp",
        'extern "C" int twice(int), word; int got, first = twice(N); int main() { got = first + word; }',
    )
    write("lib/twice.c", "int twice(int x) { return 2 * x; }")
    write("word.S", ".data; .globl word; word: .word 100")
    write(
        "own.ld",
        "ENTRY(_start) SECTIONS { .text 0x81000000 : { *(.text*) } .data 0x82000000 : { *(.*data*) } }",
    )
    options = {
        "sources": ["lib/twice.c", "word.S"],
        "cflags": ["-D", "N=4", "-std=c++17"],
        "link_script": "own.ld",
    }
    run = simt.run("main.cpp", dumps={"got": "got:i32:1"}, functional=True, reconverge="manual", **options)
    assert (run.status, run.tiles["got"][0]) == ("ok", 108)
    assert program_from_elf(run.image, "main").resolve("word") >> 24 == 0x82
    recorded = options | {"sources": ["twice.c", "word.S"], "reconverge": "manual"}
    assert {name: run.options[name] for name in recorded} == recorded


def test_the_cache_follows_all_that_these_options_read(write):
    source, other = write("main.c", "#include <n.h>\nint x = N + M;" + MAIN), write("other.c", "int y = 1;")
    script = write("own.ld", "ENTRY(_start) SECTIONS { . = 0x80000000; }")
    write("late/n.h", "#define N 1"), write("m.h", "#define M 10")
    cflags = ["-Iearly", "-isystem", "late", "-include", "m.h"]

    def built():
        elf = compile_file(source, MACHINE, sources=[other], cflags=cflags, link_script=script)
        return [*words(elf, "x"), *words(elf, "y"), program_from_elf(elf, "").entry >> 24]

    assert built() == [11, 1, 0x80]
    for name, text, expected in [
        ("early/n.h", "#define N 2", [12, 1, 0x80]),
        ("m.h", "#define M 20", [22, 1, 0x80]),
        ("other.c", "int y = 2;", [22, 2, 0x80]),
        ("own.ld", "ENTRY(_start) SECTIONS { . = 0x81000000; }", [22, 2, 0x81]),
    ]:
        write(name, text)
        assert built() == expected


def test_a_flag_that_may_read_anything_is_never_cached(write):
    source = write("main.c", "int x = N;" + MAIN)
    for value in (1, 2):
        write("flags", f"-DN={value}")
        assert words(compile_file(source, MACHINE, cflags=["@flags"]), "x") == [value]


def test_a_golden_cases_paths_start_from_its_folder(tmp_path):
    (tmp_path / "cases.toml").write_text(
        '[k]\nsources = ["a.c"]\nlink_script = "k.ld"\ncflags = ["-I", "inc", "-O3"]'
    )
    arguments = read_cases(tmp_path)["k"].arguments
    assert [arguments[name] for name in ("sources", "link_script", "cflags")] == [
        [tmp_path / "a.c"],
        tmp_path / "k.ld",
        [f"-I{tmp_path / 'inc'}", "-O3"],
    ]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"sources": ["absent.c"]}, "no such source"),
        ({"link_script": "absent.ld"}, "no such linker script"),
        ({"link_script": "main.c", "reconverge": "manual"}, "correct the script"),
        ({"cflags": ["-I"]}, "needs a name"),
        ({"cflags": [3]}, "cflags cannot be"),
        ({"cflags": ["-fno-such-flag"]}, "-fno-such-flag"),
        ({"reconverge": True}, "auto or manual"),
        ({"reconverge": "auto", "clang": "true"}, "--reconverge manual"),
        ({"config": "muon", "clang": "true"}, "only the bundled clang"),
    ],
)
def test_refusals(write, options, words):
    with pytest.raises(SimtError, match=words):
        simt.build(write("main.c", MAIN), **options)


def test_a_binary_takes_no_build_option(write):
    simt.build(write("main.c", MAIN), out="main.elf", reconverge="manual")
    with pytest.raises(SimtError, match="--cflag would change nothing"):
        simt.run("main.elf", cflags="-O3")


PLAIN_IF = """#include <simt.h>
void body(int task, void *) {
  if (task == 0) *(volatile float *)0xd0000000 = 1.0f;
}
int main() { vx_spawn_tasks_cluster(8, body, nullptr); }"""


@pytest.mark.parametrize(
    ("flags", "status", "stored"),
    [([], 0, 1), (["--reconverge", "manual"], 1, 0), (["--reconverge", "manual", "--no-strict"], 0, 1)],
)
def test_a_plain_if_keeps_its_store_or_has_a_finding(write, flags, status, stored):
    source = write("plain_if.cpp", PLAIN_IF)
    options = ["--cflag", "-O1", "--functional", "--dump", "x=0xd0000000:f32:1", "--out", "run"]
    assert CliRunner().invoke(main, ["run", str(source), *options, *flags]).exit_code == status
    run = simt.open_run("run")
    assert run.tile_records["x"].written.sum() == stored
    assert ["--no-strict" in finding["message"] for finding in run.findings] == [True] * status
