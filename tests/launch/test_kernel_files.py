"""A kernel's file gets the helpers beside it, as they are now."""

import gc
import os
import py_compile
import sys
import types
from concurrent.futures import ThreadPoolExecutor

import pytest

import simt
from simt.launch.finding import find_kernel
from simt.launch.job import JobRequest
from simt.target.config import load_config

HOST = """
import simt
{top}
@simt.host_side()
def k(host, *, gain: int = 0):
    {inside}
    host.program("stop.bin")
    host.choose("gain", GAIN)
"""
ADD_LIB = "import os, sys\nlib = os.path.dirname(__file__) + '/lib'\n"
LAYOUTS = {
    "module": ("from common import GAIN", "", "common.py"),
    "relative": ("from .common import GAIN", "", "common.py"),
    "in a function": ("", "from common import GAIN", "common.py"),
    "package": ("import pack.deep\nGAIN = pack.deep.GAIN", "", "pack/deep.py"),
    "through a package": ("from pack import GAIN", "", "pack/deep.py"),
    "family": ("from .parts.uses import GAIN", "", "hosts/deep.py"),
    "plain folder": ("from hosts import deep\nGAIN = deep.GAIN", "", "hosts/deep.py"),
    "by name": ("import importlib.util\nGAIN = importlib.import_module('common').GAIN", "", "common.py"),
    "inserted": (ADD_LIB + "sys.path.insert(0, lib)\nfrom common import GAIN", "", "lib/common.py"),
    "appended": (ADD_LIB + "sys.path.append(lib)", "from common import GAIN", "lib/common.py"),
    "a built-in's": ("from _attention import GAIN", "", "_attention.py"),
}


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    os.utime(file, (1e9, 1e9))  # as two edits within one tick of the clock
    return file


def project(folder, gain, layout="module"):
    top, inside, helper = LAYOUTS[layout]
    write(folder / helper, f"GAIN = {gain}\n")
    write(folder / "pack/__init__.py", "from pack.deep import GAIN\n")
    write(folder / "parts/uses.py", "from ..hosts.deep import GAIN\n")
    (folder / "stop.bin").write_bytes(bytes.fromhex("0b000000"))
    return write(folder / "k.py", HOST.format(top=top, inside=inside))


def gain_of(kernel):
    return find_kernel(kernel).job(JobRequest(load_config())).params["gain"]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_kernel_has_its_own_helpers_as_they_are_now(tmp_path, layout):
    path = list(sys.path)
    first, second = (find_kernel(project(tmp_path / str(gain), gain, layout)) for gain in (1, 2))
    assert [gain_of(each) for each in (first, second, first)] == [1, 2, 1]
    py_compile.compile(tmp_path / "1" / LAYOUTS[layout][2])
    assert gain_of(project(tmp_path / "1", 3, layout)) == 3
    assert sys.path == path
    assert find_kernel("flash_attention").name == "flash_attention"


def test_the_callers_module_of_the_same_name_is_neither_used_nor_replaced(tmp_path, monkeypatch):
    theirs = types.SimpleNamespace(GAIN=9)
    monkeypatch.setitem(sys.modules, "common", theirs)
    assert gain_of(project(tmp_path, 1)) == 1
    assert sys.modules["common"] is theirs


@pytest.mark.parametrize("layout", ["module", "in a function", "inserted"])
def test_threads_keep_their_helpers_apart(tmp_path, layout):
    files = [project(tmp_path / str(gain), gain, layout) for gain in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(gain_of, files * 5)) == [0, 1, 2, 3] * 5


def test_files_and_folders_named_like_libraries_do_not_hide_them(tmp_path):
    file = project(tmp_path, 1)
    for name in ("simt/__init__.py", "numpy.py", "copy.py", "click/data.py"):
        write(tmp_path / name, "1 / 0")
    write(file, "import copy, numpy\nfrom click import option\n" + file.read_text())
    assert gain_of(file) == 1


def test_a_kernel_that_is_dropped_leaves_no_modules(tmp_path):
    gain_of(project(tmp_path, 1, "package"))
    with pytest.raises(simt.SimtError, match="defines no kernel"):
        find_kernel(write(tmp_path / "none.py", "import pack"))
    gc.collect()
    files = [str(vars(module).get("__file__")) for module in list(sys.modules.values()) if module]
    assert not [file for file in files if file.startswith(str(tmp_path))]


def test_a_quick_edit_to_device_code_is_compiled(tmp_path):
    text = "from simt.lang import *\nfrom part import f\n@kernel\ndef k(y: Out('f32[1]')): y[0] = f() + {}"
    for number in (1, 2):
        write(tmp_path / "part.py", f"def f():\n    return {number}0.0\n")
        file = write(tmp_path / "K.PY", text.format(number))
        assert simt.run(file, functional=True).tiles["y"][0] == 11 * number


POSTPONED = """
from __future__ import annotations
import dataclasses, typing
from simt.lang import In, kernel
n = 1
@dataclasses.dataclass
class Shape:
    rows: int
def make(n):
    Style = typing.Literal["a", "b"]
    def inner(m):
        @kernel
        def k(x: In(f"f32[{n}, {m}]", default=lambda: [[n] * m] * n), *, style: Style = "a") -> Unknown:
            pass
        return k
    return inner(3)
k = make(8)
"""


def test_postponed_annotations_see_the_variables_around_them(tmp_path):
    kernel = find_kernel(write(tmp_path / "k.py", POSTPONED))
    assert kernel.input_types == {"x": "f32[8, 3]"}
    assert kernel.parameters[0].choices == ("a", "b")
    with pytest.raises(simt.SimtError, match="annotation of 'style', name 'Stile'"):
        find_kernel(write(tmp_path / "k.py", POSTPONED.replace(": Style", ": Stile")))
