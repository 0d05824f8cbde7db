"""Statements as C++."""

from collections.abc import Sequence

from simt.lang.emitter.expressions import Expressions, c_type
from simt.lang.emitter.lines import CppWriter, quoted
from simt.lang.ir.arithmetic import held_as
from simt.lang.ir.buffers import Buffer, packed
from simt.lang.ir.kernel import KernelIr
from simt.lang.ir.statements import (
    Assign,
    Await,
    Barrier,
    Body,
    Braces,
    Declare,
    If,
    Label,
    Let,
    Pointer,
    Routine,
    Signal,
    Spot,
    Statement,
    Store,
    TensorBlocks,
    TensorStep,
    While,
    walk,
)
from simt.lang.ir.values import Index, Scalar, Value, bits_of, kind_of, spread_of


class Statements:
    def __init__(self, kernel: KernelIr, page: CppWriter, *, marks_blocks: bool) -> None:
        self._kernel, self._page, self._marks_blocks = kernel, page, marks_blocks
        self.values = Expressions(kernel, page)
        self._groups = len({each.group for each in walk(kernel.body) if isinstance(each, If) and each.group})

    def body(self, body: Body) -> None:
        for statement in body:
            self._page.place = statement.place
            self._statement(statement)

    def _statement(self, statement: Statement) -> None:
        write, values = self._page.write, self.values
        match statement:
            case Let(value):
                values.compute(value)
            case Declare(variable, value):
                self._declare(variable, values.bare(held_as(value, variable.kind)))
            case Assign(pairs):
                self._assign(pairs)
            case Store(buffer, stored):
                self._store(buffer, stored)
            case If():
                self._if(statement)
            case While():
                self._while(statement)
            case Braces(body):
                with self._page.nested("{"):
                    self.body(body)
            case Barrier():
                self._barrier(statement)
            case Signal(counts, index, count):
                write(f"{self._volatile(counts, index)} = {values.bare(count)};")
            case Await(counts, index, count):
                pause = f" simt::pause<{self._groups}>(); " * self._kernel.block.core.fences_whole_core
                write(f"while ({self._volatile(counts, index)} < {values.text(count)}) {{{pause}}}")
            case Label():
                self._label(statement)
            case Routine(name, arguments, constants):
                template = f"<{', '.join(map(str, constants))}>" if constants else ""
                write(f"{name}{template}({', '.join(map(self._argument, arguments))});")
            case TensorStep():
                self._tensor_step(statement)
            case TensorBlocks():
                self._tensor_blocks(statement)
            case _:
                raise TypeError(f"no pass has lowered this {type(statement).__name__}")

    def _argument(self, argument: Value | Pointer | str | None) -> str:
        if isinstance(argument, str):
            return quoted(argument)
        if isinstance(argument, Pointer):
            offset = self._kernel.placed(argument.buffer).offset(argument.index)
            return f"&{self.values.element(argument.buffer, offset)}"
        return "nullptr" if argument is None else self.values.bare(argument)

    def _volatile(self, buffer: Buffer, index: Index) -> str:
        return f"*({self.values.space(buffer)}volatile int *){self._argument(Pointer(buffer, index))}"

    def _declare(self, variable: Scalar, text: str) -> None:
        atom = variable.terms[0][0]
        self._page.names[atom] = name = self._page.new_name(str(atom.detail))
        self._page.write(f"{c_type(variable.kind)} {name} = {text};")

    def _assign(self, pairs: Sequence[tuple[Scalar, Value]]) -> None:
        """All are read before any is written, as one may be made of another."""
        texts = [self.values.bare(held_as(value, variable.kind)) for variable, value in pairs]
        for position, (variable, _) in enumerate(pairs[1:], 1):
            name = self._page.new_name("next")
            self._page.write(f"const {c_type(variable.kind)} {name} = {texts[position]};")
            texts[position] = name
        for (variable, _), text in zip(pairs, texts, strict=True):
            self._page.write(f"{self.values.text(variable)} = {text};")

    def _store(self, buffer: Buffer, stored: Sequence[tuple[Spot, Value]]) -> None:
        values, placed = self.values, self._kernel.placed(buffer)
        left = [
            (placed.offset(spot.index), spot.inside, value)
            for spot, value in stored
            if spot.inside is not False
        ]
        others = range(1, 4 // buffer.dtype.size)  # the places in a word after its first
        pieces = []
        while left:
            offset, inside, value = left.pop(0)
            following = [(at - offset, within) for at, within, _ in left[: len(others)]]
            fills_word = not bits_of(offset) & len(others) and following == [(at, inside) for at in others]
            parts = [value, *(left.pop(0)[2] for _ in others if fills_word)]
            if len(parts) == 2:
                text = values.text(packed(parts[0], parts[1], self._kernel.placed))
            else:
                text = ", ".join(map(values.text, parts))
            pieces.append((offset, inside, len(parts), f"simt::packed({text})" if len(parts) == 4 else text))
        for offset, inside, count, text in pieces:
            element = values.element(buffer, offset)
            if count > 1:
                line = f"*({values.space(buffer)}simt::Word *)&{element} = {text};"
            elif others and not buffer.is_shared:
                line = f"simt::store_{'half' if buffer.dtype.size == 2 else 'byte'}(&{element}, {text});"
            else:
                line = f"{element} = {text};"
            with values.only_if(inside):
                self._page.write(line)

    def _if(self, branch: If) -> None:
        page = self._page
        if not isinstance(branch.condition, Scalar):
            with page.nested("{"):
                self.body(branch.then if branch.condition else branch.otherwise)
            return
        condition, parts = self.values.test(branch.condition), self.values.splits(spread_of(branch.condition))
        with page.nested(f"SIMT_IF({condition})" if parts else f"if ({condition}) {{", None):
            self.body(branch.then)
        if branch.otherwise:
            with page.nested("SIMT_ELSE" if parts else "} else {", None):
                self.body(branch.otherwise)
        page.write("SIMT_ENDIF" if parts else "}")

    def _while(self, loop: While) -> None:
        page, test = self._page, "{}"
        if self.values.splits(loop.spread):
            entered = page.new_name("entered")
            page.write(f"const unsigned {entered} = vx_thread_mask();")
            test = f"simt_any_left({{}}, {entered})"
        page.write(f"#pragma unroll {loop.unroll}")
        opening = len(page.lines)
        with page.nested("for (;;) {"):
            self.body(loop.test)
            page.place = loop.place
            test = test.format(self.values.test(loop.condition))
            if len(page.lines) == opening + 1:
                page.lines[opening] = page.lines[opening]._replace(text=f"while ({test}) {{")
            else:
                page.write(f"if (!({test})) break;")
            self.body(loop.body)

    def _barrier(self, barrier: Barrier) -> None:
        block, (first, warps, number) = self._kernel.block, barrier.group
        if barrier.publishes and block.core.writes_back:
            self._page.write(f"simt_global_barrier({number}, {warps // block.cores});")
            return
        if barrier.publishes:
            self._page.write("simt_publish_in_turn_(publications++);")
        if self._kernel.arrivals:
            counts = self._argument(Pointer(self._kernel.arrivals, (number * block.group.warps,)))
            self._page.write(f"simt::barrier_in_core({counts}, warp, {first}, {warps});")
        elif number and self._kernel.idle_word:
            word = self._argument(Pointer(self._kernel.idle_word, (0,)))
            self._page.write(f"simt::barrier_beside_others({word}, {number}, {warps // block.cores});")
        elif barrier.fencing_warps is not None and not barrier.publishes:
            if barrier.fencing_warps:
                self._page.write(f"if (warp < {barrier.fencing_warps}) simt_fence();")
            self._page.write(f"vx_barrier({number}, {warps // block.cores});")
        else:
            self._page.write(
                f"{'vx' if barrier.publishes else 'simt'}_barrier({number}, {warps // block.cores});"
            )

    def _label(self, label: Label) -> None:
        if label.edge in ("stage", "stage_end"):
            self._page.write(f"SIMT_STAGE_{'START' if label.edge == 'stage' else 'END'}({label.name});")
        elif self._marks_blocks:
            self._page.write(f"SIMT_BLOCK_MARK({label.edge}, {label.blocks}, {self._kernel.block.slots});")

    def _tensor_step(self, step: TensorStep) -> None:
        def fragment(values: Sequence[Value]) -> str:
            if kind_of(values[0]) == "f32":
                return f"{{{{{', '.join(map(self.values.bare, values))}}}}}"
            words = (f"simt_bits_float({self.values.bare(each)})" for each in values)
            return f"simt::HalfFragment{{{{{', '.join(words)}}}}}"

        left, right = fragment(step.left), fragment(step.right)
        name = self._sums("simt::Fragment", step)
        self._page.write(f"simt::mma<{step.registers}>({name}, {left}, {right});")

    def _tensor_blocks(self, step: TensorBlocks) -> None:
        """No instruction issues while the unit computes, so all the addresses are made before it starts."""
        page, pointers = self._page, [self._argument(each) for each in (*step.left, *step.right)]
        names = [page.new_name("block") for _ in pointers]
        for each, pointer in zip(names, pointers, strict=True):
            page.write(f"const auto {each} = (const uint16_t *)simt::fresh(int({pointer}));")
        name = self._sums("simt::WgmmaAccumulator", step)
        for left, right in zip(names, names[len(step.left) :], strict=False):
            page.write(f"simt::wgmma({name}, {left}, {right});")
        page.write(f"simt::wgmma_wait({name});")

    def _sums(self, c_name: str, step: TensorStep | TensorBlocks) -> str:
        page, sums = self._page, ", ".join(map(self.values.bare, step.sums))
        name = page.new_name("sums")
        page.write(f"{c_name} {name} = {{{{{sums}}}}};")
        for register, result in enumerate(step.results):
            page.names[result.terms[0][0]] = f"{name}.reg[{register}]"
        return name
