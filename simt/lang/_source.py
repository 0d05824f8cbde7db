"""Python source, and C++ lines that remember where in it they came from."""

import ast
import inspect
import linecache
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from types import CodeType
from typing import NamedTuple

from simt.support.errors import SimtError

_PACKAGE = str(Path(__file__).parent)


class Place(NamedTuple):
    file: str
    line: int

    @property
    def is_library(self) -> bool:
        return self.file.startswith(_PACKAGE)

    @property
    def text(self) -> str:
        return linecache.getline(self.file, self.line).strip()[:160]

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:  {self.text}"


class Line(NamedTuple):
    depth: int
    text: str
    place: Place


@lru_cache(maxsize=32)
def _definitions(source: str) -> dict[tuple[str, int], list[ast.FunctionDef | ast.Lambda]]:
    """A file's functions, by name and first line. Every inlined call looks one up."""
    found: dict[tuple[str, int], list[ast.FunctionDef | ast.Lambda]] = {}
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            line = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
            found.setdefault((getattr(node, "name", "<lambda>"), line), []).append(node)
    return found


def definition_of(code: CodeType) -> ast.FunctionDef | ast.Lambda:
    try:
        definitions = _definitions("".join(inspect.findsource(code)[0]))
    except (OSError, SyntaxError) as error:
        cause = f"the source of '{code.co_name}' cannot be read"
        raise SimtError(cause, cure="define it in a .py file or a notebook cell") from error
    found = definitions.get((code.co_name, code.co_firstlineno), [])
    if len(found) != 1:
        cure = "write it with a plain `def`, and import its file again after changing it"
        raise SimtError(f"the definition of '{code.co_name}' cannot be told from its file", cure=cure)
    return found[0]


def for_compiler(lines: Iterable[Line]) -> Iterator[str]:
    """Each line under a directive that gives it its Python line."""
    for line in lines:
        name = line.place.file.encode(errors="surrogateescape")
        escaped = "".join(chr(b) if 32 <= b < 127 and b not in b'"\\?' else f"\\{b:03o}" for b in name)
        yield f'#line {line.place.line} "{escaped}"'
        yield "  " * line.depth + line.text


def for_reader(lines: Iterable[Line]) -> Iterator[str]:
    """The lines, with each Python statement as a comment where its code starts."""
    seen = set()
    for line in lines:
        indent = "  " * line.depth
        if line.place not in seen:
            seen.add(line.place)
            quote = f"{Path(line.place.file).name}:{line.place.line}: {line.place.text}"
            yield f"{indent}// " + "".join(c if " " <= c <= "~" and c != "\\" else "." for c in quote)
        yield indent + line.text
