"""Loads the compiled engine from the user's cache, compiling it first if its sources have changed."""

import ctypes
import hashlib
import logging
import marshal
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import llvmlite.binding as llvm

from simt.engine.native.processor import host_features, target_machine
from simt.engine.native.sources import imported_sources
from simt.support.errors import SimtError
from simt.support.paths import cached_bytes

_PACKAGE = Path(__file__).resolve().parents[__name__.count(".") - 1]
_ENTRY_MODULE = "simt.engine.entry"
_COMPILE_SCRIPT = f"import pathlib, {__name__} as own; pathlib.Path('out').write_bytes(own.compile_engine())"
_SYMBOL = "simt_advance"
# numba's calling convention puts the places for a result and an exception first.
_ENTRY_TYPE = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)


def _cache_key(package: Path = _PACKAGE) -> str:
    sources = imported_sources(package, _ENTRY_MODULE, "simt.engine.native.linking")
    host = llvm.get_process_triple(), llvm.get_host_cpu_name(), host_features()
    digest = hashlib.sha256(repr((list(sources), host, version("numba"), version("llvmlite"))).encode())
    for text in sources.values():
        digest.update(text)
    return digest.hexdigest()[:32]


def compile_engine() -> bytes:
    from simt.engine.native.linking import compile_program

    return marshal.dumps(compile_program(import_module(_ENTRY_MODULE).advance, _SYMBOL))


def _run_apart(script: str) -> bytes:
    """What a script writes to the file `out`, with numba's own settings.

    The user's, from the environment or the working folder, could break the compile or stay in the cache.
    """
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    folders = [_PACKAGE.parent, *(Path(folder).resolve() for folder in sys.path)]
    environment["PYTHONPATH"] = os.pathsep.join(map(str, folders))
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", script]
        child = subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=False)
        if child.returncode:
            said = child.stderr.decode(errors="replace").strip() or f"exit status {child.returncode}"
            cure = "check that this computer has memory to spare, and reinstall simt"
            raise SimtError(f"the engine could not be compiled: {said}", cure=cure)
        return (Path(folder) / "out").read_bytes()


def _compile() -> bytes:
    logging.getLogger("simt").warning("Compiling the engine for this computer (once, about a minute)...")
    return _run_apart(_COMPILE_SCRIPT)


def link(code: bytes) -> Callable[[int], None]:
    """Map an engine's object code into this process, and return its entry."""
    linker = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
    for file in marshal.loads(code):
        linker.add_object_file(llvm.ObjectFileRef.from_data(file))
    linker.finalize_object()
    entry = _ENTRY_TYPE(linker.get_function_address(_SYMBOL))
    linker.detach()  # the code stays mapped for the life of the process
    unused = (ctypes.c_int64 * 2)()

    def advance(state: int) -> None:
        entry(unused, unused, state)

    return advance


@cache
def load_engine() -> Callable[[int], None]:
    """The function that advances the machine whose state is at the given host address."""
    return link(cached_bytes("engine", _cache_key(), _compile))
