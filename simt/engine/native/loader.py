"""Loads the compiled engine from the user's cache, compiling it first if its sources have changed."""

import ctypes
import hashlib
import logging
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm

from simt._paths import cached_file

_ENGINE = Path(__file__).parents[1]
_SYMBOL = "simt_advance"
# numba's calling convention puts the places for a result and an exception first.
_ENTRY_TYPE = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)
_DIGEST_BYTES = hashlib.sha256().digest_size


def host_features() -> str:
    try:
        return str(llvm.get_host_cpu_features().flatten())
    except RuntimeError:  # LLVM cannot read them on every platform
        return ""


def _target_machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(
        cpu=llvm.get_host_cpu_name(),
        features=host_features(),
        opt=2,
        reloc="static" if target.name.startswith("x86") else "default",
        codemodel="jitdefault",
        jit=True,
    )


def _cache_key() -> str:
    sources = [path for path in sorted(_ENGINE.glob("*/**/*.py")) if path.parent.name != "host"]
    digest = hashlib.sha256()
    for path in [*sources, _ENGINE / "entry.py", _ENGINE.parent / "_isa" / "ops.py"]:
        digest.update(path.read_bytes())
    host = llvm.get_process_triple(), llvm.get_host_cpu_name(), host_features()
    digest.update(repr((host, version("numba"), version("llvmlite"))).encode())
    return digest.hexdigest()[:32]


def compile_engine() -> bytes:
    from simt.engine.entry import advance
    from simt.engine.native.compiler import compile_program

    return compile_program(advance, _SYMBOL, _target_machine())


def _compile() -> bytes:
    logging.getLogger("simt").warning("Compiling the engine for this computer (once, under a minute)...")
    code = compile_engine()
    return hashlib.sha256(code).digest() + code


def _object_code() -> bytes:
    path = cached_file("engine", _cache_key(), _compile)
    stored = path.read_bytes()
    code = stored[_DIGEST_BYTES:]
    if hashlib.sha256(code).digest() == stored[:_DIGEST_BYTES]:
        return code
    path.unlink(missing_ok=True)  # damaged machine code must never run
    return cached_file("engine", path.name, _compile).read_bytes()[_DIGEST_BYTES:]


def link(code: bytes) -> Callable[[int], None]:
    """Map an engine's object code into this process, and return its entry."""
    linker = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target_machine())
    linker.add_object_file(llvm.ObjectFileRef.from_data(code))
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
    return link(_object_code())
