"""Finds the files that a module is made of, without importing any: a warm run must not load numba."""

import os
import re
from importlib.util import resolve_name
from pathlib import Path

# Parsing the files would add a tenth of a second to every run.
_IMPORT = re.compile(rb"\n *+(?:from +([\w.]+) +)?import +(\([^)]*\)|.*)")


def imported_sources(package: Path, *roots: str) -> dict[str, bytes]:
    """By name, the text of the root modules and of all in `package` that they import, however indirectly."""
    start = len(str(package)) - len(package.name)
    files = {
        str(path)[start : -len(".py")].replace(os.sep, ".").removesuffix(".__init__"): path
        for path in package.rglob("*.py")
    }
    sources: dict[str, bytes] = {}
    waiting = set(roots)
    while waiting:
        module = waiting.pop()
        sources[module] = files[module].read_bytes()
        parent = module if files[module].stem == "__init__" else module.rpartition(".")[0]
        for origin, listed in _IMPORT.findall(b"\n" + sources[module]):
            names = re.findall(r"[\w.]+", listed.decode(errors="replace"))
            if origin:
                base = resolve_name(origin.decode(), parent)
                names = [base, *(f"{base}.{name}" for name in names)]
            waiting.update(name for name in names if name in files and name not in sources)
    return dict(sorted(sources.items()))
