"""Keeps a compiler's spills from the L1 defect that corrupts a store to a line that is being fetched."""

import re

_STACK_ACCESS = re.compile(r"\s*f?(?P<kind>[ls])w\s+(?P<register>\w+), -?\d+\(sp\)")
_JUMP = re.compile(r"\s*(b(eq|ne|lt|ge|gt|le)[uz]?|j|jr|jalr?|call|tail|ret)\b(?!:)")
_INSTRUCTION = re.compile(r"\s+[a-z][\w.]*\s+(?P<operands>[^#]*)")


def with_reloads_awaited(assembly: str) -> str:
    """Each value loaded from the stack is used before the next store to the stack, and before any jump."""
    lines: list[str] = []
    unused: list[str] = []
    for line in assembly.splitlines():
        if instruction := _INSTRUCTION.match(line):
            # An instruction waits for the registers that it reads or writes.
            named = re.findall(r"\w+", instruction["operands"])
            unused = [register for register in unused if register not in named]
        access = _STACK_ACCESS.match(line)
        if access and access["kind"] == "l":
            unused.append(access["register"])
        elif access or _JUMP.match(line):
            lines += [f"\t{'fmv.s' if each[0] == 'f' else 'mv'}\t{each}, {each}" for each in unused]
            unused = []
        lines.append(line)
    return "\n".join([*lines, ""])
