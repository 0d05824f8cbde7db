"""Turns the engine's functions into object files, on several of this computer's cores.

One file has the whole program. Each folded copy has another, with its own copy of all that it calls, but for
the functions that it shares with the first.
"""

import gc
import multiprocessing
import os
import threading
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import llvmlite.binding as llvm
from llvmlite import ir
from loky import cpu_count

from simt.engine.native import compiler
from simt.engine.native.folding import COPIES
from simt.engine.native.processor import target_machine
from simt.engine.native.types import FOLDED

_MOST_WORKERS = 4  # each takes 200 MB
_GARBAGE_THRESHOLD = 200_000  # objects; with Python's own, a tenth of the time goes on collecting
# These passes copy code or keep values alive, which costs more than it saves in the clock's one long loop.
_LLVM_OPTIONS = (
    "-enable-pre=0",
    "-enable-load-pre=0",
    "-enable-nontrivial-unswitch=0",
    "-tail-dup-placement=0",
    # Only a loop with a known number of trips is unrolled, and then wholly.
    "-unroll-runtime=0",
    "-unroll-allow-partial=0",
    "-unroll-allow-peeling=0",
)


class _Translation(NamedTuple):
    bitcode: bytes
    callees: list[str]


def _start_worker(entry_module: str) -> None:
    def end_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    import_module(entry_module)  # a forked worker has it already
    gc.set_threshold(_GARBAGE_THRESHOLD)
    for option in _LLVM_OPTIONS:
        llvm.set_option("simt", option)


def _translate(name: str) -> _Translation:
    module, callees = compiler.translate(name)
    return _Translation(module.as_bitcode(), callees)


def _translate_all(workers: ProcessPoolExecutor, root: str) -> dict[str, _Translation]:
    futures = {root: workers.submit(_translate, root)}
    waiting = set(futures.values())
    while waiting:
        done, waiting = wait(waiting, return_when=FIRST_COMPLETED)
        for name in {callee for future in done for callee in future.result().callees} - futures.keys():
            futures[name] = workers.submit(_translate, name)
            waiting.add(futures[name])
    return {name: future.result() for name, future in futures.items()}


def _reach(program: dict[str, _Translation], root: str, is_left_out: Callable[[str], bool]) -> list[str]:
    """The root and what it calls, in an order that does not depend on the workers' pace."""
    reached = [root]
    for name in reached:
        reached += [each for each in program[name].callees if each not in reached and not is_left_out(each)]
    return reached


def _is_shared(packages: tuple[str, ...], name: str) -> bool:
    attributes = compiler.attributes_of(name)
    return "cold" in attributes or ("noinline" in attributes and name.startswith(packages))


def _define_fields(module: Any, constants: dict[str, int]) -> None:
    """What is read from a folded field passes through a function, which may ignore it."""
    fields = ir.Module()
    for name in FOLDED.values():
        function = ir.Function(fields, ir.FunctionType(ir.IntType(64), [ir.IntType(64)]), name)
        function.attributes.add("alwaysinline")
        (value,) = function.args
        ir.IRBuilder(function.append_basic_block()).ret(
            value.type(constants[name]) if name in constants else value
        )
    module.link_in(llvm.parse_assembly(str(fields)))


def _join(bitcodes: list[bytes]) -> Any:
    """By halves, since LLVM goes through the whole of a module for each one that is linked into it."""
    if len(bitcodes) == 1:
        return llvm.parse_bitcode(bitcodes[0])
    module = _join(bitcodes[: len(bitcodes) // 2])
    module.link_in(_join(bitcodes[len(bitcodes) // 2 :]))
    return module


def _emit(bitcodes: list[bytes], exports: dict[str, str], constants: dict[str, int]) -> bytes:
    module = _join(bitcodes)
    _define_fields(module, constants)
    for value in (*module.functions, *module.global_variables):
        if value.name in exports:
            value.name, value.linkage = exports[value.name], "external"
        elif not value.is_declaration:
            value.linkage = "internal"
    machine = target_machine()
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization = False  # loops here make one to eight trips
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    return bytes(machine.emit_object(module))


def compile_program(entry: Callable[..., Any], symbol: str) -> list[bytes]:
    """Object files with `entry`, named `symbol`, and all that it calls."""
    context = multiprocessing.get_context("fork" if hasattr(os, "fork") else "spawn")
    count, entry_module = min(cpu_count(), _MOST_WORKERS), entry.__name__.rpartition(".")[0]
    with ProcessPoolExecutor(count, context, _start_worker, (entry_module,)) as workers:
        program = _translate_all(workers, entry.__name__)
        copies = {own: copy for own, copy in COPIES.items() if copy.original in program}
        parts = {
            own: _reach(program, copy.original, partial(_is_shared, copy.sharing))
            for own, copy in copies.items()
        }
        shared = {
            each
            for part in parts.values()
            for name in part
            for each in program[name].callees
            if each not in part
        }

        def emit(names: list[str], exports: dict[str, str], constants: dict[str, int]) -> Future[bytes]:
            return workers.submit(_emit, [program[name].bitcode for name in names], exports, constants)

        whole = _reach(program, entry.__name__, lambda name: False)
        files = [emit(whole, {entry.__name__: symbol} | {name: name for name in sorted(shared)}, {})]
        files += [emit(parts[own], {copy.original: own}, copy.constants) for own, copy in copies.items()]
        return [file.result() for file in files]
