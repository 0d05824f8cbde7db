"""From a kernel's function and its arrays to a C++ program."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from simt.lang._debug import DumpOptions
from simt.lang._interpreter import Function
from simt.lang._memory import Buffer, allocate_shared, check_shared_fits, i32
from simt.lang._source import Line, Place, for_compiler, for_reader
from simt.lang._tiles import View
from simt.lang._writer import ACTIVE, ARRIVALS, BLOCK_MARK, Writer, identifier
from simt.launch.job import JobRequest
from simt.program import Program, program_from_elf
from simt.target.config import Config
from simt.toolchain import compile_text

FLAGS = (
    "-fwrapv",
    # Or constants are hoisted over the tensor instructions, which take every float register, and are spilled.
    *("-mllvm", "-disable-machine-licm"),
)
_SDK_SYMBOL = re.compile(r"main|kernel|mem(set|cpy|move)|(vx|simt)_.*")


@dataclass(frozen=True)
class Translation:
    source: str  # for the compiler
    readable: str  # the same code, with the Python as comments
    marked: str  # the source with labels round its blocks, for the sanitizer
    writer: Writer

    def marked_build(self, request: JobRequest) -> Callable[[], Program] | None:
        """Only blocks that run in turn need the labels. The job may go to another process."""
        if self.writer.block_count <= self.writer.block_slots:
            return None
        return partial(build, self.marked, "marked", replace(request, params={}, inputs={}))


def build(source: str, name: str, request: JobRequest) -> Program:
    recipe = request.target.recipe
    elf = compile_text(
        source,
        ".cpp",
        replace(
            request.target, recipe=recipe and replace(recipe, stages=("compile_with_safe_spills", "link"))
        ),
        defines=request.defines,
        include_dirs=request.include_dirs,
        clang=request.clang,
        extra_flags=FLAGS,
    )
    return program_from_elf(elf, name)


def translate(
    function: Function,
    arrays: Sequence[Buffer],
    constants: Mapping[str, Any],
    config: Config,
    options: DumpOptions,
) -> Translation:
    """The first pass learns how each shared tile is used, and the second lays the tiles out to suit."""
    place = Place(function.file, function.node.lineno)
    layouts: dict[int, str] = {}
    unit_tiles: set[int] = set()
    for _ in range(2):
        out = Writer(config, options, layouts, unit_tiles)
        out.places, out.state.names = [place], len(arrays)
        out.global_arrays = {array.variable for array in arrays}
        token = ACTIVE.set(out)
        try:
            function(**{array.name: View(array) for array in arrays}, **constants)
            if out.counts_arrivals:
                counts = allocate_shared("barrier arrivals", (len(out.groups) * out.block.warps,), i32, "row")
                out.state.shared[-1] = replace(counts, variable=ARRIVALS)
        finally:
            ACTIVE.reset(token)
        layouts = {number: _best(wishes) for number, wishes in out.wishes.items()}
        unit_tiles = {number for number, wishes in out.wishes.items() if {"blocked", "dma"} & {*wishes}}
        if not layouts:
            break
    check_shared_fits(out.state.shared, config["smem.size_kib"])
    heading = ["#include <simt/lang.hpp>", "", *_declarations(out, arrays), ""]
    lines = list(_program(out, place))
    plain = [line for line in lines if not line.text.startswith(BLOCK_MARK)]
    source, readable, marked = (
        "\n".join([*heading, *body, ""])
        for body in (for_compiler(plain), for_reader(plain), for_compiler(lines))
    )
    return Translation(source, readable, marked, out)


def _best(wishes: list[str]) -> str:
    """An operand is read many times over, so its wish counts before a result's. Gemmini has no choice."""
    if "blocked" in wishes or "dma" in wishes:
        return "blocked" if "blocked" in wishes else "row"
    return Counter([wish for wish in wishes if wish != "accumulator"] or wishes).most_common(1)[0][0]


def _declarations(out: Writer, arrays: Sequence[Buffer]) -> Iterator[str]:
    taken: set[str] = set()
    for buffer in (*arrays, *out.state.shared, *(dump.buffer for dump in out.state.dumps.values())):
        symbol = identifier(buffer.name)
        if symbol in taken or _SDK_SYMBOL.fullmatch(symbol):
            symbol = f"{symbol}.{len(taken)}"
        taken.add(symbol)
        shape = " x ".join(map(str, buffer.shape))
        yield (
            f"SIMT_ARRAY({buffer.dtype.c_type}, {buffer.variable}, {symbol}, "
            f"{buffer.address:#x}, {buffer.size});"
            f"  // {buffer.dtype} {shape}" + (f", {buffer.layout} layout" if buffer.layout != "row" else "")
        )


def _program(out: Writer, place: Place) -> Iterator[Line]:
    """A kernel with no loop over blocks is one block."""
    threads, slots = out.threads, out.block_slots if out.block_count else 1
    spawn = "cluster" if out.cores == out.config["cores"] else "contiguous"
    yield Line(0, "static void kernel(int task, void *) {", place)
    yield Line(
        1, f"const int place = unsigned(task) / {threads}, thread = unsigned(task) % {threads};", place
    )
    yield Line(1, f"const int warp = unsigned(thread) / {out.lanes};", place)
    yield Line(1, "unsigned publications = 0;", place)
    yield from (line._replace(depth=line.depth + 1) for line in out.lines)
    for text in ("simt_fence();", "simt_mark_end();", "simt_end_warp();"):
        yield Line(1, text, place)
    yield Line(0, "}", place)
    yield Line(0, "int main() {", place)
    if out.counts_arrivals:
        count = out.state.shared[-1].shape[0]
        yield Line(1, f"for (int i = 0; i < {count}; i++) {ARRIVALS}[i] = 0;", place)
    if out.uses_gemmini:
        first, second, *_ = (*out.load_strides, 0, 0)
        yield Line(1, f"simt::async::set_up({first}, {second});", place)
    for text in ("simt_mark_begin();", f"vx_spawn_tasks_{spawn}({slots * threads}, kernel, nullptr);"):
        yield Line(1, text, place)
    yield Line(0, "}", place)
