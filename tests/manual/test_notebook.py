"""The example notebook, run by a real kernel."""

import re

import pytest

from tests.helpers.manual import ROOT


def test_the_notebook_makes_its_kernel_faster(tmp_path, monkeypatch):
    nbclient, nbformat, _ = map(pytest.importorskip, ("nbclient", "nbformat", "ipykernel"))
    for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR"):  # not the user's own profile and kernels
        monkeypatch.setenv(name, str(tmp_path))
    notebook = nbformat.read(ROOT / "docs" / "notebooks" / "faster.ipynb", 4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs or cell.execution_count for cell in cells)

    nbclient.execute(notebook, cwd=tmp_path)
    run, hottest, comparison, check, sweep, gain = (cell.outputs[-1] for cell in cells)
    slow, fast = re.findall(r"\d[\d,]*", gain.text)
    assert 2 * int(fast.replace(",", "")) < int(slow.replace(",", ""))
    assert hottest.text.startswith("total += a[")
    assert all(text in run.data["text/html"] for text in (f"<b>{slow}</b>", "total += a[", "<iframe"))
    assert f"cycles {slow} -&gt;" in comparison.data["text/html"]
    assert "the tile passes" in check.data["text/html"]
    assert all(text in sweep.data["text/html"] for text in ("3 of 3 ok", f"with {fast} cycles"))
