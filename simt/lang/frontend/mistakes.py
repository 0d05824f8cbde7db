"""NumPy habits that would compile, and leave a kernel's outputs unwritten."""

import ast
from collections.abc import Collection, Iterator

from simt.lang.ir.places import Place
from simt.support.errors import SimtError


def refuse_lost_results(kernel: ast.AST, file: str, outputs: Collection[str]) -> None:
    for node in _own_nodes(kernel):
        if isinstance(node, ast.Return) and node.value and ast.unparse(node.value) != "None":
            cure = f"store it in an Out array: `{next(iter(outputs), 'out')}[:] = ...`"
            raise SimtError("a kernel cannot return a value", str(Place(file, node.lineno)), cure)
        if isinstance(node, ast.Assign):
            for name, value in (pair for target in node.targets for pair in _bindings(target, node.value)):
                if name in outputs and not _may_be_view(value, name):
                    cause = f"this gives the name '{name}' a new meaning, and stores nothing in the array"
                    cure = f"write `{name}[:] = ...`, or choose another name"
                    raise SimtError(cause, str(Place(file, node.lineno)), cure)


def _own_nodes(function: ast.AST) -> Iterator[ast.AST]:
    for node in ast.iter_child_nodes(function):
        if not isinstance(node, ast.FunctionDef | ast.Lambda):
            yield node
            yield from _own_nodes(node)


def _bindings(target: ast.expr, value: ast.expr) -> Iterator[tuple[str, ast.expr]]:
    if isinstance(target, ast.Name):
        yield target.id, value
    elif isinstance(target, ast.Tuple):
        for number, part in enumerate(target.elts):
            is_paired = isinstance(value, ast.Tuple) and len(value.elts) == len(target.elts)
            yield from _bindings(
                part, value.elts[number] if is_paired and isinstance(value, ast.Tuple) else value
            )


def _may_be_view(value: ast.expr, name: str) -> bool:
    """As `y = y[b]` and `y = y.reshape(-1, 64)` are, through which the kernel can still store."""
    is_named = any(isinstance(node, ast.Name) and node.id == name for node in ast.walk(value))
    return is_named and not isinstance(value, ast.BinOp | ast.UnaryOp)
