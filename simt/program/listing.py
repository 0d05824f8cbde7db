"""A program's code as text."""

from collections.abc import Iterator

from simt.program.program import Program
from simt.target.isa import Isa, Op
from simt.target.isa.ops import BRANCHES

_CHUNK_BYTES = 1 << 16


def disassemble(program: Program, isa: Isa) -> Iterator[str]:
    """The lines of a listing: labels, and each instruction's address, word and text."""
    labels: dict[int, list[str]] = {}
    for name, symbol in program.labels:
        labels.setdefault(symbol.address, []).append(name)
    width = isa.instruction_bytes
    previous_word, is_first_line = None, True
    skipping = False
    for start, code in _code(program):
        micro_ops = isa.decode(code)
        for index, (op, offset) in enumerate(micro_ops[["op", "imm"]].tolist()):
            pc = start + index * width
            word = int.from_bytes(code[index * width : (index + 1) * width], "little")
            if pc in labels:
                if not is_first_line:
                    yield ""
                yield from (f"{name}:" for name in labels[pc])
            elif word == previous_word == 0:
                if not skipping:
                    yield "  ..."
                skipping = True
                continue
            previous_word, is_first_line, skipping = word, False, False

            line = f"  {pc:08x}:  {word:0{2 * width}x}  {isa.disassemble(word, pc)}"
            is_direct_jump = op == Op.JAL or op in BRANCHES
            target = program.symbol_at(pc + offset) if is_direct_jump else None
            yield f"{line} <{target}>" if target else line


def _code(program: Program) -> Iterator[tuple[int, bytes]]:
    """The code sections in pieces, or the executable segments if there are no sections."""
    spans = program.code_sections or [(s.address, s.size) for s in program.segments if s.executable]
    for address, size in spans:
        for segment in program.segments:
            if address in segment:
                code = segment.data[address - segment.address :][:size]
                for offset in range(0, len(code), _CHUNK_BYTES):
                    yield address + offset, code[offset : offset + _CHUNK_BYTES]
