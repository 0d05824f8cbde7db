import json
import re
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from simt.cli import main
from simt.cli.terminal import say_table
from tests.helpers.manual import page, write_files

STORED = Path(__file__).parents[1] / "stored" / "mismatch"


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command line in a folder that holds the example kernel of docs/reference/api.md."""
    monkeypatch.chdir(tmp_path)
    write_files(page("reference/api"))

    def cli(line, *more, status=0):
        result = CliRunner().invoke(main, [*line.split(), *map(str, more)], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return cli


def test_run_prints_cycles_and_a_verdict_for_each_tile(cli):
    output = cli("run scale.py -p n=100 -p factor=3")
    record = json.loads(Path("traces/scale/run.json").read_text())
    assert re.search(rf"cycles +{record['cycles']:,}\n", output)
    assert re.search(r"pass +y +f32 100", output)
    assert re.search(r"warp cycles .*%", output)


def test_the_documented_test_passes(cli):
    namespace = {}
    exec(Path("test_scale.py").read_text(), namespace)
    namespace["test_scale"]()


def test_a_wrong_tile_is_a_mismatch(cli):
    Path("scale.py").write_text(Path("scale.py").read_text().replace("x * factor", "x + factor"))
    assert re.search(r"FAIL +y", cli("run scale.py --out out", status=1))
    assert json.loads(Path("out/run.json").read_text())["status"] == "mismatch"


def test_check_names_the_first_wrong_element(cli):
    x = np.ones(8, np.float32)
    np.save("one.npy", x)
    x[5] = 1.5
    np.save("other.npy", x)
    cli("run scale.py --input x=one.npy --out a")
    cli("run scale.py --input x=other.npy --out b --functional")
    assert "element 5: got 3, expected 2" in cli("check b --against a", status=1)
    cli("check b --against a --atol 1")
    cli("check b --against a --tolerance 0.5")


def test_a_programs_text_is_shown_as_text(cli):
    source = r'#include <vx_print.h>{}int main() {{ vx_printf("[/bold] :smile: \033[2J\n"); return 0; }}'
    Path("[red]k.c").write_text(source.format("\n"))
    output = cli("run [red]k.c --set cores=1")
    assert r"[/bold] :smile: \x1b[2J" in output
    assert "[red]k on radiance" in output


def test_inspect_lists_shows_and_exports(cli):
    assert re.search(
        r"ramp \(d0\) +0xd0000000 +f32 2x3 +0 to 3, 0 NaN, 2 never", cli("inspect", STORED, status=0)
    )
    shown = cli("inspect", STORED, "ramp", "--slice", "-1,0:2")
    assert re.search(r"\[1\] +3 +_\n", shown)
    assert "[0]" not in shown
    assert re.search(r"0 \.=\*\n +1 @__\n", cli("inspect", STORED, "ramp"))
    cli("inspect", STORED, "ramp", "--shape", "3x2", "--export", "ramp.csv")
    assert Path("ramp.csv").read_text() == "0.0,1.0\n2.0,3.0\n,\n"


def test_build_disasm_and_list(cli):
    cli("build scale.py -p factor=3 -o k.elf")
    assert "fmul.s" in cli("disasm k.elf")
    assert re.search(r"(?s)flash_attention_cpp.*seqlen.*radiance", cli("list"))


def test_conformance_counts_passes_failures_and_skips(cli):
    def intel_hex(verdict):
        code = (verdict << 20 | 0x193).to_bytes(4, "little") + (0x73).to_bytes(4, "little")  # li gp; ecall
        record = bytes([len(code), 0, 0, 0]) + code
        return f":0200000480007A\n:{record.hex()}{-sum(record) & 0xFF:02x}\n:00000001FF\n"

    Path("suite").mkdir()
    assert "no conformance tests" in cli("conformance suite", status=2)
    Path("suite/rv32ui-p-add.hex").write_text(intel_hex(1))
    Path("suite/rv32ui-p-ma_data.hex").write_text(intel_hex(3))
    assert "1 passed, 0 failed, 1 skipped" in cli("conformance suite")
    Path("suite/rv32um-p-mul.hex").write_text(intel_hex(7))
    assert "1 passed, 1 failed, 1 skipped" in cli("conformance suite", status=1)


def test_golden_stores_only_runs_that_pass(cli):
    Path("cases.toml").write_text('small = { kernel = "scale.py", params = { n = 4 } }')
    cli("golden --dir .")
    stored = Path("small/tiles/y.npy").read_bytes()
    Path("scale.cpp").write_text(Path("scale.cpp").read_text().replace("* FACTOR", "+ FACTOR"))
    cli("golden --dir . small", status=1)
    assert Path("small/tiles/y.npy").read_bytes() == stored


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run missing.elf", "no such program"),
        ("run scale.py --set core=2", "did you mean 'cores'"),
        ("run scale.py --set cores", "write --set KEY=VALUE"),
        ("run scale.py --load 0=missing.npy", "no such data file"),
        ("run scale.py --max-cycles nan", "cycle limit"),
        ("run scale.cpp", "scale.cpp"),
        ("build scale.py -o scale.cpp", "source file's name"),
        ("run k.elf -D N=1", "already built"),
        pytest.param(f"conformance {'x' * 300}", "x" * 300, id="long folder name"),
        pytest.param(f"run {'x' * 300}.c", "x" * 300, id="long file name"),
        ("inspect .", "no run.json"),
        ("inspect STORED rmap", "did you mean 'ramp'"),
        ("inspect STORED ramp --slice 9", "picks nothing"),
        ("inspect STORED ramp --slice a", "cannot read"),
        ("inspect STORED ramp --shape 4x4", "has 6 elements"),
        ("inspect STORED ramp --export a.txt", ".npy, .bin or .csv"),
        ("check STORED --against missing", "reference folder"),
    ],
)
def test_unusable_input_gets_a_message_and_status_2(cli, line, message):
    output = cli("", *(STORED if word == "STORED" else word for word in line.split()), status=2)
    assert output.startswith("error: ")
    assert message in output
    assert "fix: " in output


def test_a_table_keeps_long_lines_whole_and_aligns_wide_letters(capsys):
    say_table([["名前", "1", "x" * 500], ["a", "100", ""]], right=[1])
    assert capsys.readouterr().out == f"  名前    1  {'x' * 500}\n  a     100\n"
