"""Statements as C++."""

from collections.abc import Sequence

from simt.lang.emitter.expressions import Expressions, c_type
from simt.lang.emitter.lines import CppWriter, quoted
from simt.lang.ir.arithmetic import held_as
from simt.lang.ir.buffers import Buffer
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
    TensorStep,
    While,
)
from simt.lang.ir.values import Index, Scalar, Spread, Value, bits_of, spread_of


class Statements:
    def __init__(self, kernel: KernelIr, page: CppWriter, *, marks_blocks: bool) -> None:
        self._kernel, self._page, self._marks_blocks = kernel, page, marks_blocks
        self.values = Expressions(kernel, page)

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
                write(f"while ({self._volatile(counts, index)} < {values.text(count)}) {{}}")
            case Label():
                self._label(statement)
            case Routine(name, arguments, constants):
                template = f"<{', '.join(map(str, constants))}>" if constants else ""
                write(f"{name}{template}({', '.join(map(self._argument, arguments))});")
            case TensorStep():
                self._tensor_step(statement)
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
        return f"*(volatile int *){self._argument(Pointer(buffer, index))}"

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
        while left:
            offset, inside, value = left.pop(0)
            element, text = values.element(buffer, offset), values.text(value)
            following = [(at - offset, within) for at, within, _ in left[: len(others)]]
            if others and not bits_of(offset) & len(others) and following == [(at, inside) for at in others]:
                parts = [text, *(values.text(left.pop(0)[2]) for _ in others)]
                line = f"*(simt::Word *)&{element} = simt::packed({', '.join(parts)});"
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
        condition, parts = self.values.bare(branch.condition), spread_of(branch.condition) == Spread.LANE
        with page.nested(f"SIMT_IF({condition})" if parts else f"if ({condition}) {{", None):
            self.body(branch.then)
        if branch.otherwise:
            with page.nested("SIMT_ELSE" if parts else "} else {", None):
                self.body(branch.otherwise)
        page.write("SIMT_ENDIF" if parts else "}")

    def _while(self, loop: While) -> None:
        page, test = self._page, "{}"
        if loop.spread == Spread.LANE:
            entered = page.new_name("entered")
            page.write(f"const unsigned {entered} = vx_thread_mask();")
            test = f"simt_any_left({{}}, {entered})"
        page.write(f"#pragma unroll {loop.unroll}")
        opening = len(page.lines)
        with page.nested("for (;;) {"):
            self.body(loop.test)
            page.place = loop.place
            test = test.format(self.values.bare(loop.condition))
            if len(page.lines) == opening + 1:
                page.lines[opening] = page.lines[opening]._replace(text=f"while ({test}) {{")
            else:
                page.write(f"if (!({test})) break;")
            self.body(loop.body)

    def _barrier(self, barrier: Barrier) -> None:
        block, (first, warps, number) = self._kernel.block, barrier.group
        if barrier.publishes:
            self._page.write("simt_publish_in_turn_(publications++);")
        if self._kernel.arrivals:
            counts = self._argument(Pointer(self._kernel.arrivals, (number * block.group.warps,)))
            self._page.write(f"simt::barrier_in_core({counts}, warp, {first}, {warps});")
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
        page = self._page
        sums, left, right = (
            ", ".join(map(self.values.bare, each)) for each in (step.sums, step.left, step.right)
        )
        name = page.new_name("sums")
        page.write(f"simt::Fragment {name} = {{{{{sums}}}}};")
        page.write(f"simt::mma<{step.registers}>({name}, {{{{{left}}}}}, {{{{{right}}}}});")
        for register, result in enumerate(step.results):
            page.names[result.terms[0][0]] = f"{name}.reg[{register}]"
