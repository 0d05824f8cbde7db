import ast
import re
from pathlib import Path

import pytest

import simt
from simt.target.isa import ops

MEMBER = re.compile(r"[A-Z]\w*[a-z]\w*\.[A-Z][A-Z0-9_]*")


@pytest.mark.parametrize("row", ["200", "OpGroup.OTHER, ExecUnit.ALU"])
def test_an_operation_with_an_incomplete_row_fails_the_import(row):
    source = (
        Path(ops.__file__).read_text(encoding="utf-8").replace("    NOP =", f"    NEW = {row}\n    NOP =")
    )
    with pytest.raises((TypeError, RuntimeError)):
        exec(source, {"__name__": "changed"})


def test_no_code_compares_with_an_enum_member_by_order():
    found = [
        f"{path}:{node.lineno}"
        for path in Path(simt.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Compare)
        and any(isinstance(op, ast.Lt | ast.LtE | ast.Gt | ast.GtE) for op in node.ops)
        and any(MEMBER.fullmatch(ast.unparse(side)) for side in (node.left, *node.comparators))
    ]
    assert found == []
