"""The cache's key follows what the compiled code is made of, and the compile ignores the user's settings."""

import shutil
from modulefinder import ModuleFinder
from pathlib import Path

import pytest

import simt
from simt.engine.native import loader
from simt.engine.native.sources import imported_sources

PACKAGE = Path(simt.__file__).parent


def test_every_module_that_compiled_code_names_is_in_the_key():
    sources = imported_sources(PACKAGE, "simt.engine.entry")
    named = set()
    for module, text in sources.items():
        # Python's own reading of the byte code, to check the scan of the text.
        for kind, arguments in ModuleFinder().scan_opcodes(compile(text, module, "exec")):
            assert kind != "relative_import"
            if kind == "absolute_import":
                named.add(arguments[1])
    assert {name for name in named if name.startswith("simt.")} == sources.keys() - {"simt.engine.entry"}


def test_the_key_changes_with_a_constant_of_compiled_code_and_not_with_the_host_side(tmp_path):
    copy = shutil.copytree(PACKAGE, tmp_path / "simt", ignore=shutil.ignore_patterns("__pycache__"))
    keys = [loader._cache_key(copy)]
    assert keys == [loader._cache_key()]
    for definition in ("class Console", "class CsrRole", "GEMMINI_LANE =", "def target_machine"):
        (path,) = [each for each in copy.rglob("*.py") if f"\n{definition}".encode() in each.read_bytes()]
        path.write_bytes(path.read_bytes() + b"EDITED = 1\n")
        keys.append(loader._cache_key(copy))
    assert keys[0] == keys[1]
    assert len(set(keys)) == 4


def test_each_spelling_of_an_import_is_followed(tmp_path):
    files = {
        "root": "import os, p.a as x\nfrom p import (\n    b,\n)\ndef f():\n    from .sub import VALUE\n",
        "sub/__init__": "from . import c\nfrom ..root import f\n",
        **dict.fromkeys(("a", "b", "sub/c", "unused"), ""),
    }
    (tmp_path / "p/sub").mkdir(parents=True)
    for name, text in files.items():
        (tmp_path / f"p/{name}.py").write_text(text)
    assert list(imported_sources(tmp_path / "p", "p.root")) == ["p.a", "p.b", "p.root", "p.sub", "p.sub.c"]


def test_the_compile_does_not_see_the_users_numba_settings(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    monkeypatch.setenv("NUMBA_BOUNDSCHECK", "1")
    (tmp_path / ".numba_config.yaml").write_text("disable_jit: 1\n")
    monkeypatch.chdir(tmp_path)
    script = (
        "from numba import config as c; print(c.DISABLE_JIT, c.BOUNDSCHECK, end='', file=open('out', 'w'))"
    )
    assert loader._run_apart(script) == b"0 None"


def test_a_compile_that_fails_says_why():
    with pytest.raises(simt.SimtError, match="could not be compiled: no room"):
        loader._run_apart("raise SystemExit('no room')")
