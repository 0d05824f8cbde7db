"""A kernel as a whole C++ program."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping

from simt.lang.emitter.expressions import c_type
from simt.lang.emitter.lines import CppWriter, Line, identifier
from simt.lang.emitter.statements import Statements
from simt.lang.ir.buffers import Buffer
from simt.lang.ir.kernel import KernelIr
from simt.lang.ir.statements import Routine, walk
from simt.target.addresses import SHARED_BASE

_NARROW_TYPES = {"f16": "simt::Half", "bf16": "simt::Half", "i8": "int8_t", "u8": "uint8_t"}
_SDK_SYMBOL = re.compile(r"main|kernel|mem(set|cpy|move)|(vx|simt)_.*")


class CppProgram:
    """With `marks_blocks`, it has the labels by which the sanitizer tells apart blocks that run in turn."""

    def __init__(self, kernel: KernelIr, *, marks_blocks: bool = False) -> None:
        self._kernel, self._page = kernel, CppWriter(kernel.place)
        self._statements = Statements(kernel, self._page, marks_blocks=marks_blocks)
        self._write_kernel()
        self._write_main()

    @property
    def files(self) -> list[str]:
        return sorted({line.place.file for line in self._page.lines})

    def text(self, form: Callable[[Iterable[Line]], Iterator[str]]) -> str:
        declarations = self._declarations(self._statements.values.arrays)
        headers = ["#include <simt/lang.hpp>"]
        routines = (each.name for each in walk(self._kernel.body) if isinstance(each, Routine))
        if any(name.startswith("simt::mx::") for name in routines):
            headers.append("#include <simt/mx.hpp>")
        return "\n".join([*headers, "", *declarations, "", *form(self._page.lines), ""])

    def _declarations(self, arrays: Mapping[Buffer, str]) -> Iterator[str]:
        taken: set[str] = set()
        for buffer, variable in arrays.items():
            placed, symbol = self._kernel.placed(buffer), identifier(buffer.name)
            if symbol in taken or _SDK_SYMBOL.fullmatch(symbol):
                symbol = f"{symbol}.{len(taken)}"
            taken.add(symbol)
            element = _NARROW_TYPES.get(buffer.dtype.name, c_type(buffer.dtype.kind))
            shape, layout = " x ".join(map(str, buffer.shape)), f", {placed.layout} layout"
            arguments = f"{element}, {variable}, {symbol}, {placed.address:#x}, {placed.size}"
            declaration = f"SIMT_ARRAY({arguments});"
            if buffer.is_shared and self._kernel.block.core.has_shared_space:
                declaration = f"SIMT_SHARED_ARRAY({arguments}, {placed.address - SHARED_BASE:#x});"
            yield f"{declaration}  // {buffer.dtype} {shape}{layout * (placed.layout != 'row')}"

    def _write_kernel(self) -> None:
        page, block = self._page, self._kernel.block
        threads = block.group.warps * block.lanes
        is_scheduled = block.core.schedules_clusters
        parameters = (
            "void *, uint32_t task, uint32_t, uint32_t cluster" if is_scheduled else "int task, void *"
        )
        ids = (
            ("cluster", "task")
            if is_scheduled
            else (f"unsigned(task) / {threads}", f"unsigned(task) % {threads}")
        )
        with page.nested(f"static void kernel({parameters}) {{"):
            page.write("#pragma clang fp contract(off)")  # the IR says which products are fused
            page.write("const int place = {}, thread = {};".format(*ids))
            page.write(f"const int warp = unsigned(thread) / {block.lanes};")
            page.write("unsigned publications = 0;")
            self._statements.body(self._kernel.body)
            page.place = self._kernel.place
            for text in ("simt_fence();", "simt_mark_end();", "simt_end_warp();"):
                page.write(text)

    def _write_main(self) -> None:
        """A kernel with no loop over blocks is one block."""
        kernel, page, block = self._kernel, self._page, self._kernel.block
        places = block.slots if kernel.block_count else 1
        spawn = "cluster" if block.cores == block.config["cores"] else "contiguous"
        with page.nested("int main() {"):
            if kernel.arrivals:
                counts = self._statements.values.arrays[kernel.arrivals]
                page.write(f"for (int i = 0; i < {kernel.arrivals.shape[0]}; i++) {counts}[i] = 0;")
            if kernel.idle_word:
                page.write(f"if (vx_core_id() == 0) *{self._statements.values.arrays[kernel.idle_word]} = 0;")
            self._statements.body(kernel.set_up)
            page.write("simt_mark_begin();")
            if block.core.schedules_clusters:
                page.write(
                    f"if (mu_cluster_id() < {places}) mu_schedule(kernel, nullptr, {block.config['warps']});"
                )
            else:
                page.write(
                    f"vx_spawn_tasks_{spawn}({block.group.warps * block.lanes * places}, kernel, nullptr);"
                )
