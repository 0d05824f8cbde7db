import re
import subprocess
import sys
from pathlib import Path

import simt

ROOT = Path(__file__).parents[2]


def test_build_shows_the_cpp_with_its_python_lines(tmp_path):
    command = [sys.executable, "-m", "simt", "build", "vector_add", "--show-ir", "--show-cpp"]
    command += ["-o", tmp_path / "add.elf"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True, cwd=ROOT).stdout
    assert shown.startswith("input a: f32[") and re.search(r"If condition=%\d+  # vector_add.py:\d+", shown)
    assert re.search(r"// vector_add.py:\d+: if i < n:\n\s*SIMT_IF", shown)
    assert (tmp_path / "add.elf").read_bytes().startswith(b"\x7fELF")


def test_on_ir_gets_the_tile_operations_and_their_barriers():
    texts = []
    simt.build("softmax", on_ir=texts.append)
    assert re.search(r"(?s)\ntile tile: f32.*TileAssign target=tile.*Barrier", texts[0])
