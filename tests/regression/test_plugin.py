import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

import simt
from simt.regression.fixture import GoldenFixture, folder_name

MORE_TESTS = """

class TestOne:
    def test_runs(self, simt_golden):
        for seed, name in enumerate([None, None, "../last"]):
            simt_golden(simt.run("vector_add", params={"n": 4}, seed=seed, functional=True), name)


class TestTwo(TestOne):
    pass
"""
INTERRUPTED = """
import signal, simt

def test_cut_short():
    assert simt.run("loop.S", functional=True, on_progress=lambda *_: signal.raise_signal(signal.SIGINT)).ok

def test_next():
    pass
"""


def run_pytest(*options, status):
    command = [sys.executable, "-m", "pytest", "-q", *options]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout


def add(b):
    return simt.run("vector_add", inputs={"a": [1, 2], "b": b}, functional=True)


def test_goldens_that_xdist_stores_catch_a_changed_kernel(guide):
    with Path("test_norm.py").open("a") as file:
        file.write(MORE_TESTS)
    output = run_pytest("--simt-update", "-n", "2", status=0)
    assert "8 stored" in output
    assert len(list(Path("goldens/test_norm").glob("*/golden.toml"))) == 8

    Path("norm.py").write_text(Path("norm.py").read_text().replace("x[:] * x[:]", "x[:] * x[:] + 1"))
    output = run_pytest(status=1)
    assert "2 failed, 2 passed" in output
    assert re.search(r"stage is tile 'squares'.*row 0, column 0: got 1, expected 0\n.*\n.*norm\.py:9", output)


def test_ctrl_c_inside_a_run_stops_pytest(guide):
    Path("loop.S").write_text(".globl _start\n_start: j _start\n")
    Path("test_loop.py").write_text(INTERRUPTED)
    output = run_pytest("test_loop.py", status=pytest.ExitCode.INTERRUPTED)
    assert "passed" not in output


def test_loading_the_plug_in_loads_nothing_else():
    script = "import sys, pytest, lazy_loader; old = set(sys.modules); import simt.regression.plugin; "
    script += "print(*sys.modules.keys() - old)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert sorted(loaded) == ["simt", "simt.regression", "simt.regression.plugin"]


@pytest.fixture
def fixture(tmp_path):
    return lambda update=False: GoldenFixture(
        tmp_path / "test_k.py", "test_it", update=update, on_stored=print
    )


def test_a_missing_golden_fails_and_stores_nothing(fixture, tmp_path):
    with pytest.raises(AssertionError, match=r"(?s)no golden.*--simt-update"):
        fixture()(add([3, 4]))
    assert list(tmp_path.iterdir()) == []


def test_a_test_may_allow_a_change(fixture, tmp_path):
    fixture(update=True)(add([3, 4]))
    assert simt.open_run(tmp_path / "goldens/test_k/test_it").tiles["c"].tolist() == [4, 6]
    assert fixture()(add([3, 4.5]), atol=0.5).status == "allowed"
    with pytest.raises(AssertionError, match="element 1"):
        fixture()(add([3, 4.5]), atol=0.4)


def test_an_update_does_not_store_a_run_that_failed(fixture, tmp_path):
    with pytest.raises(AssertionError, match="timeout"):
        fixture(update=True)(simt.run("vector_add", params={"n": 4}, max_cycles=10))
    assert list(tmp_path.iterdir()) == []


def test_two_runs_of_a_test_cannot_share_a_name(fixture):
    simt_golden = fixture(update=True)
    simt_golden(add([3, 4]), "same")
    with pytest.raises(simt.SimtError, match="share a golden"):
        simt_golden(add([3, 5]), "same")


def test_folder_names_are_safe_and_differ_on_any_file_system():
    ids = ["a", "A", "a/b", "a-b", "a.b", "a b", "../..", "", "é", "è", "\udcff", "x" * 300, "x" * 301]
    names = [folder_name(text) for text in [*ids, *(f"test_it[{each}]" for each in ids)]]
    assert len({name.lower() for name in names}) == len(names)
    assert all(re.fullmatch(r"\w[\w-]{0,79}", name, re.ASCII) for name in names)


def test_compiled_code_has_no_assert():
    # From a wheel, pytest rewrites each assert in a plug-in's package, into code that numba cannot compile.
    for file in Path(simt.__file__).with_name("engine").rglob("*.py"):
        if not file.is_relative_to(Path(simt.__file__).with_name("engine") / "host"):
            assert not any(isinstance(node, ast.Assert) for node in ast.walk(ast.parse(file.read_text()))), (
                file
            )
