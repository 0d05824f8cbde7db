"""A module's data, symbols and sections come from clang, which compiles it with its functions left empty."""

import re
from collections.abc import Mapping, Sequence

_BODY = re.compile(r"^(define [^\n]*\{)\n.*?^\}", re.MULTILINE | re.DOTALL)
_FUNCTION = re.compile(
    r'^(?P<heading>\t\.type\t(?P<label>"[^"\n]*"|[^\s,]+),@function\n(?:.*\n)*?(?P=label):.*\n)'
    r"(?:.*\n)*?(?=\.Lfunc_end\d+:)",
    re.MULTILINE,
)
_LARGE_VARIABLE = re.compile(r"^\t\.size\t([\w.$]+), (\d+)$", re.MULTILINE)
_LINE_BYTES = 64


def emptied(module: str) -> str:
    """Of the debug information, that of the variables stays."""
    return _BODY.sub(lambda found: re.sub(r" !dbg !\d+", "", found[1]) + "\n  unreachable\n}", module)


def files_numbered(shell: str) -> int:
    return max(map(int, re.findall(r"^\t\.file\t(\d+) ", shell, re.MULTILINE)), default=0)


def filled(shell: str, bodies: Mapping[str, Sequence[str]], instruction_bytes: int) -> str:
    def fill(found: re.Match[str]) -> str:
        name = found["label"].strip('"')
        body = bodies.get(name) or bodies.get(name.removeprefix(".L"))
        if body is None:  # of the module's own assembly
            return found[0]
        return f"\t.balign {instruction_bytes}\n{found['heading']}" + "\n".join([*body, ""])

    own, marker, generated = shell.rpartition("# End of file scope inline assembly")
    generated = re.sub(r"^\t\.cfi_.*\n", "", generated, flags=re.MULTILINE)
    # The attributes would let the assembler take Zicond, which no core has.
    return re.sub(
        r"^\t\.attribute\t.*\n", "", own + marker + _FUNCTION.sub(fill, generated), flags=re.MULTILINE
    )


def with_arrays_on_lines(shell: str) -> str:
    """Each variable of a cache line or more starts on one, unless the program chose its section."""
    placed = set(re.findall(r"^\t\.section\t\.s?(?:bss|data|rodata)\.([\w.$]+),", shell, re.MULTILINE))
    large = {name for name, size in _LARGE_VARIABLE.findall(shell) if int(size) >= _LINE_BYTES} & placed

    def align(label: re.Match[str]) -> str:
        return f"\t.balign {_LINE_BYTES}\n{label[0]}" if label[1] in large else label[0]

    return re.sub(r"^([\w.$]+):", align, shell, flags=re.MULTILINE)
