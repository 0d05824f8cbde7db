"""Points: the places in a program that a probe or a stop can name."""

import re
from dataclasses import dataclass

from simt.program.names import plain_name
from simt.program.program import Program
from simt.program.stages import StageMark, stage_marks, stage_names
from simt.support.errors import SimtError, suggest

_PASSES = re.compile(r"(.*)\[ *(?:([0-9]{1,15})|([0-9]{0,15}) *: *([0-9]{0,15})) *\]", re.DOTALL)
_EDGES = ("start", "end")


@dataclass(frozen=True)
class Point:
    """An edge of a stage, or else a set of addresses, and which passes of it are meant."""

    name: str
    marks: tuple[StageMark, ...]
    edge: str | None  # "start" or "end" for a stage
    first: int = 0
    end: int | None = None

    def __str__(self) -> str:
        return f"the {self.edge} of stage '{self.name}'" if self.edge else f"'{self.name}'"


def find_points(program: Program, text: str, usual_edge: str, place: str) -> list[Point]:
    """The points meant by `STAGE[:start|:end]`, a symbol or an address, then perhaps `[N]` or `[FIRST:END]`.

    `*` in place of a stage's name stands for every stage.
    """
    text, first, end = _split_passes(text.strip(), place)
    name, _, edge = text.rpartition(":")
    if edge not in _EDGES or not name:
        name, edge = text, ""
    stages, marks = stage_names(program), stage_marks(program)
    if name in stages or (name == "*" and stages):
        return [
            Point(stage, tuple(m for m in marks if m.stage == stage), edge or usual_edge, first, end)
            for stage in (stages if name == "*" else [name])
        ]
    if name == "*":
        raise SimtError("the program has no stages", place, "name a symbol or an address after '@'")
    if edge:
        raise SimtError(f"the program has no stage '{name}'", place, suggest(name, stages))
    labels = tuple(StageMark(address, name, True) for address in _addresses(program, name, stages, place))
    return [Point(name, labels, None, first, end)]


def _split_passes(text: str, place: str) -> tuple[str, int, int | None]:
    if not (parts := _PASSES.fullmatch(text)):
        return text, 0, None
    name, only, first, end = parts.groups()
    if only:
        return name, int(only), int(only) + 1
    if end and int(end) <= int(first or 0):
        raise SimtError(
            f"[{first}:{end}] holds no iteration", place, "write [FIRST:END], with END the larger"
        )
    return name, int(first or 0), int(end) if end else None


def _addresses(program: Program, name: str, stages: list[str], place: str) -> list[int]:
    """A name may label several places: overloads, or copies that the compiler made."""
    addresses = sorted({symbol.address for label, symbol in program.labels if label == name})
    try:
        addresses = addresses or [program.resolve(name)]
    except SimtError as error:
        if not error.cause.startswith("no symbol") or not stages:
            raise SimtError(error.cause, place, error.cure) from error
        cure = suggest(name, {*stages, *map(plain_name, program.symbols)})
        raise SimtError(f"no stage or symbol is called '{name}'", place, cure) from error
    code = [segment for segment in program.segments if segment.executable]
    if not (found := [a for a in addresses if a % 4 == 0 and any(a in segment for segment in code)]):
        cause = f"'{name}' is at {addresses[0]:#x}, which is not an instruction of the program"
        raise SimtError(cause, place, "name a stage, a function or a label in the code")
    return found
