"""The command line's debugging tools, on the kernel of docs/guides/debugging.md."""

import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

import simt
from simt.cli import main
from tests.helpers.debugged import TABLE, run_rounds
from tests.helpers.manual import page

(HEAT,) = re.findall(r"```cpp\n(.*?)```", page("guides/debugging"), re.S)


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("heat.cpp").write_text(HEAT)

    def cli(line, status=None):
        result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
        assert status in (None, result.exit_code), result.output
        return result.output

    return cli


def test_jitter_tells_a_hidden_race_from_a_repaired_one(cli):
    lines = HEAT.splitlines(keepends=True)
    Path("heat.cpp").write_text("".join(line for line in lines if "vx_printf" not in line))
    output = cli("jitter heat.cpp --runs 3", status=1)
    assert re.search(r"CHANGES +d0 +seed", output)
    cli(f"run heat.cpp --out bad {re.search('--jitter .', output)[0]}", status=0)
    cli("run heat.cpp --out good --set cores=1 --set warps=1", status=0)
    cli("check bad --against good", status=1)

    Path("heat.cpp").write_text("".join([*lines[:16], "simt_barrier(0, NUM_WARPS);\n", *lines[16:]]))
    assert re.search(r"stable +d0", cli("jitter heat.cpp --runs 3", status=0))


def test_a_stop_shows_masks_and_registers_then_and_later(cli):
    output = cli("run heat.cpp --out stop --stop-at vx_printf[2]", status=0)
    assert "stopped: at 'vx_printf', iteration 2" in output
    for text in (output, cli("inspect stop --warp 0:0", status=0)):
        assert "core 0, warp 0: #wwwwwww at PC" in text
        assert re.search(r"\n +a1 +0x2\b", text)
    assert re.search(r"0:0 +#wwwwwww +PC \w+ in vx_printf", cli("inspect stop", status=0))


def test_an_element_of_a_flat_slot_is_found_in_the_shape_of_its_reference(cli):
    cli("run heat.cpp --out run --functional", status=0)
    reference = simt.open_run("run").tiles["d0"].reshape(16, 16).copy()
    reference[2, 3] += 1
    Path("reference").mkdir()
    Path("reference/d0.bin").write_bytes(reference.tobytes())
    assert simt.check("run", {"d0": reference}).first_failure.flat_first == 35
    writer = "last written by core 0, warp 1, lane 3\n"
    assert re.search(rf"d0\[35\] = \S+ {writer}", cli("check run --against reference", status=1))
    assert writer in cli("inspect run d0 --shape 16x16 --element 2,3", status=0)


@pytest.mark.parametrize(
    "options",
    [
        "--element 1",
        "t --element x",
        "t --element 9,9",
        "t --element 1,1 --slice 0",
        "--warp 7:7",
        "--warp x",
        "t --warp 0",
    ],
)
def test_inspect_refuses_what_it_cannot_show(cli, tmp_path, options):
    run_rounds(tmp_path, dumps={"t": TABLE}, stop_at="spoil", out="out")
    assert "fix: " in cli(f"inspect out {options}", status=2)
