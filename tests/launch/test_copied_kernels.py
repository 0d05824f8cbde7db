"""Kernels run from wherever a user has copied them."""

import shutil

import numpy as np
import pytest

import simt
from simt.launch.finding import find_kernel
from simt.support.paths import data_dir

KERNELS = data_dir("kernels")
# The first release kept its kernels in one folder, with helpers named `_NAME.py` that import each other.
FLAT_FOLDER = {
    "_attention.py": "GAIN = 3\n",
    "_caches.py": "from _attention import GAIN\ndef reference(x):\n    return x * GAIN\n",
    "_decode.py": "from _attention import GAIN\ndef scaled(x):\n    return x * GAIN\n",
    "paged_decode.py": """
from _caches import reference
from _decode import scaled
from simt.lang import In, Out, kernel

@kernel(reference=reference)
def paged_decode(x: In("f32[4]"), y: Out("f32[4]")):
    y[:] = scaled(x)
""",
    "gemm.py": """
import simt
from _caches import reference

@simt.host_side(inputs={"x": "f32[4]"})
def gemm(host: simt.Host, x):
    host.program("gemm.cpp")
    host.load(0xA0000000, x)
    host.tile("y", 0xC0000000, expected=reference(x))
""",
    "gemm/block.hpp": "constexpr float GAIN = 3;\n",
    "gemm.cpp": """
#include <simt.h>
#include "gemm/block.hpp"
int main() {
  for (int i = 0; i < 4; i++) ((float *)0xc0000000)[i] = ((float *)0xa0000000)[i] * GAIN;
  return 0;
}
""",
}


@pytest.mark.parametrize("name", ["paged_decode", "gemm"])
def test_a_folder_laid_out_as_the_first_release_had_it_runs_its_own_files(tmp_path, name):
    (tmp_path / "gemm").mkdir()
    for file, text in FLAT_FOLDER.items():
        (tmp_path / file).write_text(text)
    run = simt.run(tmp_path / f"{name}.py", inputs={"x": np.float32([1, 2, 3, 4])}, functional=True)
    assert run.status == "ok"
    assert run.tiles["y"].tolist() == [3, 6, 9, 12]


def test_every_built_in_loads_from_a_copy_of_its_family(tmp_path):
    copy = shutil.copytree(KERNELS, tmp_path / "mine", ignore=shutil.ignore_patterns("sdk"))
    assert {find_kernel(file).name for file in copy.glob("*/*.py")} == set(simt.catalog()["kernels"])


def test_a_built_in_copied_with_its_parts_and_hosts_runs_with_those(tmp_path):
    for folder in ("parts", "hosts"):
        shutil.copytree(KERNELS / "attention" / folder, tmp_path / folder)
    kernel = shutil.copy(KERNELS / "attention" / "paged_decode.py", tmp_path)
    params = {"batch": 1, "heads": 1, "kv_heads": 1, "head_dim": 8, "pages": 2, "page_size": 4}
    run = simt.run(kernel, params=params, functional=True)
    assert run.status == "ok"
    assert "o" in run.checks
    (tmp_path / "parts" / "decode.py").write_text("raise ValueError('my own copy')")
    with pytest.raises(simt.SimtError, match="my own copy"):
        simt.run(kernel, params=params, functional=True)
