"""The source of Python functions."""

import ast
import inspect
import sysconfig
from functools import lru_cache
from pathlib import Path
from types import CodeType, FunctionType

import numpy as np

from simt.support.errors import SimtError

_NUMPY = Path(np.__file__).parent
_STANDARD = Path(sysconfig.get_path("stdlib"))


def is_library(function: FunctionType) -> bool:
    """Whether it is Python's own or NumPy's, which works on constants and is not interpreted."""
    name = function.__code__.co_filename
    path = Path(name)
    is_standard = path.is_relative_to(_STANDARD) and not {"site-packages", "dist-packages"} & {*path.parts}
    return is_standard or path.is_relative_to(_NUMPY) or name.startswith("<frozen ")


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


@lru_cache(maxsize=256)
def local_names(function: ast.FunctionDef | ast.Lambda) -> frozenset[str]:
    """Those that it assigns to."""
    names, waiting = set(), list(ast.iter_child_nodes(function))
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif not isinstance(node, ast.FunctionDef | ast.Lambda | ast.comprehension):
            waiting += ast.iter_child_nodes(node)
    return frozenset(names)
