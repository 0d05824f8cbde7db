"""From a kernel's function and its arrays to a C++ program."""

from collections.abc import Callable, Mapping, Sequence
from contextvars import copy_context
from dataclasses import dataclass, replace
from functools import partial, reduce

from simt.lang.emitter.lines import for_compiler
from simt.lang.emitter.program import CppProgram
from simt.lang.frontend.builder import ACTIVE, Builder, DumpOptions
from simt.lang.frontend.interpreter import Function
from simt.lang.frontend.tiles import View
from simt.lang.ir.buffers import I32, Buffer, BufferRole
from simt.lang.ir.core import core_of
from simt.lang.ir.folding import DIVIDER_TRUNCATES
from simt.lang.ir.kernel import BlockShape, KernelIr
from simt.lang.ir.places import Place
from simt.lang.ir.statements import Await, walk
from simt.lang.passes.accumulators import hold_accumulators
from simt.lang.passes.barriers import insert_barriers
from simt.lang.passes.coherence import evict_stale_lines
from simt.lang.passes.distribution import distribute
from simt.lang.passes.fences import spare_fences
from simt.lang.passes.layouts import place_tiles
from simt.lang.passes.mapping import map_operations
from simt.lang.passes.mx_unit import command_mx_unit
from simt.lang.passes.prefetch import prefetch_operands
from simt.lang.passes.reuse import reuse_products
from simt.lang.passes.turns import shared_outputs, take_turns
from simt.lang.passes.unit import command_unit
from simt.lang.passes.waits import insert_waits
from simt.launch.job import JobRequest
from simt.launch.options import Reconverge
from simt.program import Program, program_from_elf
from simt.target.config import Config
from simt.toolchain import compile_text

FLAGS = (
    "-fwrapv",
    # Or constants are hoisted over the tensor instructions, which take every float register, and are spilled.
    *("-mllvm", "-disable-machine-licm"),
)
_PLANNING = (
    reuse_products,
    place_tiles,
    map_operations,
    hold_accumulators,
    insert_waits,
    insert_barriers,
    evict_stale_lines,
    spare_fences,
    take_turns,
)
_LOWERING = (command_unit, command_mx_unit, prefetch_operands, distribute)


@dataclass(frozen=True)
class Translation:
    planned: KernelIr  # with its tile operations still whole
    cpp: CppProgram
    marked_source: str | None  # only blocks that run in turn need the sanitizer's labels

    def marked_build(self, request: JobRequest) -> Callable[[], Program] | None:
        """The job may go to another process."""
        bare = replace(request, params={}, inputs={})
        return partial(build, self.marked_source, "marked", bare) if self.marked_source else None


def usual_reconverge(request: JobRequest) -> Reconverge:
    """On Vortex, the emitter writes its own split and join."""
    return "manual" if core_of(request.config).splits_by_hand else "auto"


def build(source: str, name: str, request: JobRequest) -> Program:
    options = request.build_options(usual_reconverge(request))
    elf = compile_text(source, ".cpp", request.target, extra_flags=FLAGS, safe_spills=True, **options)
    return program_from_elf(elf, name)


def _front_end(
    function: Function, arrays: Sequence[Buffer], constants: Mapping[str, object], out: Builder
) -> KernelIr:
    ACTIVE.set(out)
    function(**{array.name: View(array) for array in arrays}, **constants)
    block, dumps, arrivals = out.block, out.progress.dumps, None
    if block.counts_arrivals:
        arrivals = out.allocate(
            "barrier arrivals", (len(out.groups) * block.group.warps,), I32, role=BufferRole.EXCHANGE
        )
    idle_word = None
    if block.core.fences_whole_core and any(isinstance(each, Await) for each in walk(tuple(out.statements))):
        idle_word = out.allocate("idle word", (1,), I32, role=BufferRole.EXCHANGE)
    buffers = (
        *arrays,
        *out.progress.scratch,
        *out.progress.shared,
        *(dump.buffer for dump in dumps.values()),
    )
    return KernelIr(
        out.place,
        block,
        tuple(out.statements),
        buffers,
        dumps,
        frozenset(out.dump_names),
        out.block_count,
        arrivals,
        idle_word,
    )


def translate(
    function: Function,
    arrays: Sequence[Buffer],
    constants: Mapping[str, object],
    config: Config,
    options: DumpOptions,
    tolerance: float | None,
) -> Translation:
    def plan(block: BlockShape) -> KernelIr:
        out = Builder(block, options, Place(function.file, function.node.lineno))
        written = replace(_front_end(function, arrays, constants, out), tolerance=tolerance)
        return reduce(lambda kernel, step: step(kernel), _PLANNING, written)

    def in_context() -> Translation:
        DIVIDER_TRUNCATES.set(config["fpu.divider"] == "fpnew")
        planned = plan(BlockShape(config))
        if planned.block_count and planned.block.slots > 1 and shared_outputs(planned):
            planned = plan(BlockShape(config, is_alone=True))
        lowered = reduce(lambda kernel, step: step(kernel), _LOWERING, planned)
        takes_turns = lowered.block_count > lowered.block.slots
        marked = CppProgram(lowered, marks_blocks=True).text(for_compiler) if takes_turns else None
        return Translation(planned, CppProgram(lowered), marked)

    return copy_context().run(in_context)
