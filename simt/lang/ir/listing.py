"""The IR as text, for people to read."""

from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path

from simt.lang.ir.arithmetic import on_device
from simt.lang.ir.buffers import Buffer, source_of
from simt.lang.ir.kernel import KernelIr
from simt.lang.ir.statements import Body, Formula, Let, MxOperand, Spot, Statement, Window
from simt.lang.ir.values import LOADS, Atom, Operator, Scalar


def listing(kernel: KernelIr) -> str:
    lines = []
    for buffer in kernel.buffers:
        placed, shape = kernel.placed(buffer), ", ".join(map(str, buffer.shape))
        role = buffer.role.name.lower()
        lines.append(f"{role} {buffer.name}: {buffer.dtype}[{shape}] at {placed.address:#x}, {placed.layout}")
    lister = _Lister(lines)
    lister.body(kernel.body, 0)
    return "\n".join([*lines, ""])


class _Lister:
    """Each operation has a line of its own, before the first statement that uses it."""

    def __init__(self, lines: list[str]) -> None:
        self._lines = lines
        self._names: dict[Atom, str] = {}
        self._count = 0

    def body(self, body: Body, depth: int) -> None:
        outer = dict(self._names)
        for statement in body:
            self._statement(statement, depth)
        self._names = outer

    def _statement(self, statement: Statement, depth: int) -> None:
        if isinstance(statement, Let):
            self._text(statement.value, depth)
            return
        parts = {
            each.name: getattr(statement, each.name) for each in fields(statement) if each.name != "place"
        }
        nested = {name: part for name, part in parts.items() if any(_nested(part))}
        shown = [
            f"{name}={self._text(part, depth)}"
            for name, part in parts.items()
            if name not in nested and part not in (None, ())
        ]
        where = f"{Path(statement.place.file).name}:{statement.place.line}"
        self._lines.append(f"{'  ' * depth}{type(statement).__name__} {' '.join(shown)}  # {where}")
        for name, part in nested.items():
            self._part(name, part, depth + 1)

    def _part(self, name: str, part: tuple[object, ...], depth: int) -> None:
        self._lines.append(f"{'  ' * depth}{name}:")
        if isinstance(part, Formula):
            outer = dict(self._names)
            for statement in part.statements:
                self._statement(statement, depth + 1)
            text = self._text(part.value, depth + 1)
            self._lines.append(f"{'  ' * (depth + 1)}gives {text}")
            self._names = outer
        elif names := getattr(part, "_fields", None):
            plain = tuple(each for each in part if not isinstance(each, Formula))
            self._lines[-1] += f" {type(part).__name__}{self._text(plain, depth)}"
            for inner, formula in zip(names, part, strict=True):
                if isinstance(formula, Formula):
                    self._part(inner, formula, depth + 1)
        else:
            self.body(tuple(each for each in part if isinstance(each, Statement)), depth + 1)

    def _text(self, part: object, depth: int) -> str:
        if isinstance(part, Scalar | float) and isinstance(value := on_device(part), Scalar):
            terms = [self._atom(atom, depth) + f" * {scale}" * (scale != 1) for atom, scale in value.terms]
            return " + ".join(terms + [str(value.constant)] * bool(value.constant))
        if isinstance(part, Window):
            return f"{part.buffer.name}{self._text(part.spot, depth)} over {part.shape}"
        if isinstance(part, Spot):
            guard = "" if part.inside is True else f" if {self._text(part.inside, depth)}"
            return f"[{self._text(part.index, depth)[1:-1]}{guard}]"
        if type(part) is tuple or isinstance(part, MxOperand):
            return f"({', '.join(self._text(each, depth) for each in part)})"
        return (
            part.name if isinstance(part, Buffer) else part.label if isinstance(part, Operator) else str(part)
        )

    def _atom(self, atom: Atom, depth: int) -> str:
        if atom.operator is Operator.GIVEN:
            return str(atom.detail)
        if atom not in self._names:
            if atom.operator in LOADS:
                spot = Spot(atom.operands[:-1], atom.operands[-1])
                text = f"{atom.operator.label} {source_of(atom).buffer.name}{self._text(spot, depth)}"
            else:
                text = f"{atom.operator.label}{self._text(atom.operands, depth)} {atom.detail or ''}".rstrip()
            self._count += 1
            self._names[atom] = f"%{self._count}"
            self._lines.append(
                f"{'  ' * depth}%{self._count}: {atom.kind} by {atom.spread.name.lower()} = {text}"
            )
        return self._names[atom]


def _nested(part: object) -> Iterator[object]:
    if isinstance(part, Formula):
        yield part
    elif isinstance(part, tuple):
        yield from (each for each in part if isinstance(each, Statement | Formula))
