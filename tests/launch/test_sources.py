import os
import sys

import pytest

import simt
from simt.launch import sources


@pytest.mark.skipif(os.name != "posix", reason="the stand-in compiler is a script")
def test_a_run_records_the_version_of_the_users_clang(tmp_path, monkeypatch):
    source, clang = tmp_path / "empty.c", tmp_path / "clang"
    source.write_text("int main() { return 0; }\n")
    clang.write_text(f"#!{sys.executable}\nprint('other clang 1.0')\n")
    clang.chmod(0o755)
    elf = simt.build(source)
    monkeypatch.setattr(sources, "compile_file", lambda *_, **__: elf)
    assert simt.run(source, clang=clang).program["compiler"] == "other clang 1.0"
