"""Muon assembly to an object file."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from simt.support.errors import SimtError
from simt.target.isa.table import Operand
from simt.target.target import Target
from simt.toolchain.diagnostics import compile_error
from simt.toolchain.flags import ASSEMBLING, is_assembly
from simt.toolchain.muon.encoding import Encoded, encoder_for, limits
from simt.toolchain.muon.fixups import DISCARDED, FIXUPS, unlinked
from simt.toolchain.muon.statements import NOT_INSTRUCTION, as_text, expanded, statements
from simt.toolchain.places import AssemblyLine, WrittenAt, compiled_lines, relocated, written_lines
from simt.toolchain.tools import Tool, scratch_folder

_TAKES_NO_ROOM = re.compile(r".*:$|[\w.$]+\s*=|\.(loc|file|cfi_\w+|globa?l|weak|type|size|set|equ)\s")
_NUMBERED_FILE = re.compile(r"\.file\s+\d")

# A compilation unit with only a name, the ranges of its code and a line table.
_LINES_UNIT = (
    '.section .debug_abbrev, "", @progbits',
    ".Lsimt.abbreviations: .byte 1, 0x11, 0, 0x10, 0x17, 0x55, 0x17, 0x11, 0x01, 0x03, 0x08, 0, 0, 0",
    '.section .debug_info, "", @progbits',
    ".4byte .Lsimt.unit_end - .Lsimt.unit",
    ".Lsimt.unit: .2byte 4; .4byte .Lsimt.abbreviations; .byte 4, 1; .4byte .Lsimt.lines, .Lsimt.ranges, 0",
    '.asciz "{name}"',
    ".Lsimt.unit_end:",
    '.section .debug_ranges, "", @progbits',
    ".Lsimt.ranges: .4byte {bounds}, 0, 0",
    '.section .debug_line, "", @progbits',
    ".Lsimt.lines:",
)


def assemble(compiler: Tool, content: bytes, source: Path, folders: Sequence[Path], target: Target) -> bytes:
    """The object of `content`, which is the text of `source` or was compiled from it."""
    with scratch_folder() as scratch:
        file, output = scratch / "unit.s", scratch / "unit.o"

        def run(lines: list[AssemblyLine]) -> str:
            file.write_bytes("".join(f"{line.text}\n" for line in lines).encode(errors="surrogateescape"))
            flags = [*target.recipe.flags, *ASSEMBLING, *(f"-I{folder}" for folder in folders)]
            if not any(_NUMBERED_FILE.match(line.text) for line in lines):
                flags.append("-g0")
            result = compiler.run([*flags, file, "-o", output], errors="surrogateescape")
            if result.returncode:
                raise compile_error(relocated(result.stderr, file, [line.place for line in lines]), source)
            return result.stdout

        read = written_lines if is_assembly(source) else compiled_lines
        written = list(statements(read(as_text(content), source), [Path.cwd(), *folders]))
        flat = expanded(written, encoder_for(target.isa).mnemonics, run)
        if is_assembly(source) and not any(_NUMBERED_FILE.match(line.text) for line in flat):
            flat = list(_with_line_table(flat))
        run(_as_data(flat, target, WrittenAt(str(source), 0)))
        return output.read_bytes()


def _with_line_table(lines: Iterable[AssemblyLine]) -> Iterator[AssemblyLine]:
    files: dict[str, int] = {}
    bounds: list[str] = []  # the labels at which runs of instructions start and end, in turn

    def bound(place: WrittenAt) -> AssemblyLine:
        bounds.append(f".Lsimt.bound.{len(bounds)}")
        return AssemblyLine(f"{bounds[-1]}:", place)

    for line in lines:
        is_instruction = not NOT_INSTRUCTION.match(line.text)
        if is_instruction != len(bounds) % 2:
            yield bound(line.place)
        if line.text.lower() == ".end":
            break
        if is_instruction:
            file, number = line.place
            if file not in files:
                files[file] = len(files) + 1
                yield AssemblyLine(f'.file {files[file]} "{_in_octal(file)}"', line.place)
            yield AssemblyLine(f".loc {files[file]} {number}", line.place)
        yield line
    if len(bounds) % 2:
        yield bound(line.place)
    if files:
        fields = {"name": _in_octal(next(iter(files))), "bounds": ", ".join(bounds)}
        yield from (AssemblyLine(text.format(**fields), line.place) for text in _LINES_UNIT)


def _in_octal(file: str) -> str:
    return "".join(f"\\{byte:03o}" for byte in os.fsencode(file))


def _as_data(lines: Iterable[AssemblyLine], target: Target, nowhere: WrittenAt) -> list[AssemblyLine]:
    encoder = encoder_for(target.isa)
    known: dict[str, Encoded] = {}
    data: list[AssemblyLine] = []
    records = [AssemblyLine(f'.section {FIXUPS}, "", @progbits', nowhere)]
    unaligned_at: int | None = 0  # after the last directive that may have left an odd address
    for line in lines:
        text, place = line
        if NOT_INSTRUCTION.match(text):
            if text.lower() == ".end":
                break
            data.append(line)
            if not _TAKES_NO_ROOM.match(text):
                unaligned_at = len(data)
            continue
        if unaligned_at is not None:
            data.insert(unaligned_at, AssemblyLine(f".balign {target.isa.instruction_bytes}", place))
            unaligned_at = None
        if text not in known:
            try:
                known[text] = encoder.encode(text)
            except SimtError as error:
                raise SimtError(error.cause, str(place), error.cure) from None
        word, expressions = known[text]
        terms = [hex(word)]
        for operand, expression in expressions:
            if operand.field.width < 32:
                data.append(AssemblyLine(_range_check(operand, expression), place))
                terms.append(_placed(operand, expression))
        value = " | ".join(terms)
        if wide := [each for each in expressions if each[0].field.width == 32]:
            directive, record = unlinked(value, *wide[0], f".Lsimt.{len(records)}", target.isa.table)
            data.append(AssemblyLine(directive, place))
            records.append(AssemblyLine(record, place))
        else:
            data.append(AssemblyLine(f".8byte {value}", place))
    return (
        data + records + [AssemblyLine(f".4byte 0, 0, {DISCARDED}, 0", nowhere)]
    )  # so that the section is never empty


def _range_check(operand: Operand, expression: str) -> str:
    least, greatest = limits(operand)
    is_outside = f"(({expression}) < {least}) || (({expression}) > {greatest})"
    return f'.if {is_outside}; .error "{operand.name} must be from {least} to {greatest}"; .endif'


def _placed(operand: Operand, expression: str) -> str:
    ((low, width),) = operand.field.runs  # only the whole-word fields are split
    return f"((({expression}) & {(1 << width) - 1}) << {low})"
