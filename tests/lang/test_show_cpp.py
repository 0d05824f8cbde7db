import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_build_shows_the_cpp_with_its_python_lines(tmp_path):
    command = [sys.executable, "-m", "simt", "build", "vector_add", "--show-cpp", "-o", tmp_path / "add.elf"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True, cwd=ROOT).stdout
    assert re.search(r"// vector_add.py:\d+: if i < n:\n\s*SIMT_IF", shown)
    assert (tmp_path / "add.elf").read_bytes().startswith(b"\x7fELF")
