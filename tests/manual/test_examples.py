"""Each page's Python and commands run, in order, and print what it shows. `...` stands for any text."""

import doctest
import re
import runpy
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import simt
from benchmarks.figures import PAGES
from simt import lang
from simt.cli import main
from simt.target.isa import isa_for
from tests.helpers.manual import EXAMPLE, ROOT, write_files

KERNEL_CPP = """
#include <simt.h>
void copy(int i, void *) { ((float *)0xc0000000)[i] = ((float *)0xa0000000)[i]; }
int main() { vx_spawn_tasks_cluster(64 * 64, copy, nullptr); }
"""
KERNEL_PY = """
from simt.lang import In, Out, kernel

@kernel(reference=lambda x: x)
def copy(x: In("f32[n]"), y: Out("f32[n]"), *, n: int = 8):
    y[:] = x
"""
NEEDS_A_CLUSTER = "--scheduler"


def examples(page):
    return list(EXAMPLE.finditer(page.read_text(encoding="utf-8")))


def is_runnable(example):
    return example["command"] or example["language"] in ("python", "console")


@pytest.fixture
def names(tmp_path, monkeypatch):
    """Works among the files that the manual takes a reader to have, and gives the names that it assumes."""
    monkeypatch.chdir(tmp_path)
    q = np.arange(64 * 64, dtype=np.float32).reshape(64, 64)
    Path("expected").mkdir()
    for file, values in {"q.npy": q, "expected/o.npy": q, "x.npy": q.ravel()}.items():
        np.save(file, values)
    Path("kernel.cpp").write_text(KERNEL_CPP)
    Path("kernel.py").write_text(KERNEL_PY)
    Path("kernel.bin").write_bytes(isa_for(simt.load_config("muon")).encode("tohost").to_bytes(8, "little"))
    Path("tests").symlink_to(ROOT / "tests")
    return {"simt": simt, "q": q, "expected": q} | {name: getattr(lang, name) for name in lang.__all__}


def assert_shows(shown, output):
    assert doctest.OutputChecker().check_output(shown, output, doctest.ELLIPSIS), f"{shown}\n{output}"


def run_command(line):
    result = CliRunner().invoke(main, shlex.split(line, comments=True)[1:], catch_exceptions=False)
    return result.exit_code, result.output


def run_session(session):
    for line, shown in re.findall(r"^\$ (.*)\n((?:(?!\$).*\n)*)", session, re.M):
        if line.startswith("simt "):
            status, output = run_command(line)
            assert status == bool(re.search("FAIL|finding|changed", shown)), output
            assert_shows(shown, output)
        else:
            subprocess.run(shlex.split(line), check=True)


def run_python(code, file, names):
    """From a file, as a kernel is compiled from its source. A kernel that the code only defines is run."""
    file.write_text(code)
    names |= runpy.run_path(str(file), names)
    for kernel in re.findall(r"^@kernel.*\ndef (\w+)", code, re.M):
        if f"simt.run({kernel}" not in code:
            run = simt.run(names[kernel], strict=True)
            run.assert_ok()
            assert run.checks


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(map(is_runnable, examples(page)))], ids=lambda page: page.stem
)
def test_a_page_s_examples_run(page, names, tmp_path, capsys):
    write_files(page.read_text(encoding="utf-8"))
    for number, example in enumerate(examples(page)):
        if example["command"] and NEEDS_A_CLUSTER not in example["command"]:
            status, output = run_command(example["command"])
            assert status == 0, f"{example['command']}\n{output}"
        elif example["language"] == "console":
            run_session(example["code"])
        elif example["language"] == "python":
            capsys.readouterr()
            file = tmp_path / (example["file"] or f"example_{number}.py")
            if example["file"]:
                runpy.run_path(str(file))
            else:
                run_python(example["code"], file, names)
        elif example["language"] == "text":
            assert_shows(example["code"], capsys.readouterr().out)
