"""Edits how a compiler's assembly uses the stack, which is slow, and is open to a defect of the L1."""

import re

_STACK_ACCESS = re.compile(r"\s*f?(?P<kind>[ls])w\s+(?P<register>\w+), -?\d+\(sp\)")
_JUMP = re.compile(r"\s*(b(eq|ne|lt|ge|gt|le)[uz]?|j|jr|jalr?|call|tail|ret)\b(?!:)")
_INSTRUCTION = re.compile(r"\s+[a-z][\w.]*\s+(?P<operands>[^#]*)")
_FUNCTION = re.compile(r"\.cfi_startproc.*?\.cfi_endproc", re.S)
_INLINE_ASSEMBLY = re.compile(r"#APP.*?#NO_APP", re.S)
_RETURN = re.compile(r"^\s*(ret|tail|jr)\b(?!:)", re.M)
_SAVES = re.compile(r"(^\s*f?sw\s+(ra|f?s\d+), \d+\(sp\).*\n)+(?=\s*\.cfi_offset)", re.M)


def with_reloads_awaited(assembly: str) -> str:
    """Each value loaded from the stack is used before the next store to the stack, and before any jump.

    The L1 corrupts a store to a line that is being fetched.
    """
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


def without_needless_saves(assembly: str) -> str:
    """A function that never returns need not save its caller's registers, but clang has it do so."""
    return _FUNCTION.sub(lambda function: _without_saves(function[0]), assembly)


def _without_saves(function: str) -> str:
    return function if _RETURN.search(_INLINE_ASSEMBLY.sub("", function)) else _SAVES.sub("", function)
