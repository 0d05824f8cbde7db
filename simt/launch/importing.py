"""Running a kernel's file with helpers of its own.

Each load makes the file's folder a package of its own name, and `import helper` in its modules means that
package's `helper`. So no two loads share a helper, and none is confused with a module of the calling program.
"""

import builtins
import importlib
import itertools
import linecache
import os
import sys
import threading
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from importlib import machinery
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from simt.support.reading import read_input

_PREFIX = "_simt_kernel_"
_WATCHING_PATH = threading.RLock()
_EXTENSIONS: dict[str, ModuleType] = {}
_NEVER_HELPERS = ("simt", "numpy")


class KernelPackage:
    """The modules that one load of a kernel's file brings in from `folder`."""

    def __init__(self, folder: Path) -> None:
        self._folder = str(folder)
        # The first free name, since numba's cache and the like record a helper's module by name.
        for number in itertools.count():
            self._name = f"{_PREFIX}{zlib.crc32(bytes(folder)):08x}_{number}"
            self._root = module_from_spec(machinery.ModuleSpec(self._name, None, is_package=True))
            if sys.modules.setdefault(self._name, self._root) is self._root:
                break
        self._root.__path__ = [self._folder]
        self._others_path: Counter[str] | None = None  # while loading: what others put on sys.path
        self._importlib = ModuleType("importlib")
        vars(self._importlib).update(
            __getattr__=lambda name: getattr(importlib, name), import_module=self._import_module
        )
        vars(self._root)["__builtins__"] = vars(builtins) | {"__import__": self._import}

    def run(self, file: Path) -> ModuleType:
        name = f"{self._name}.__kernel__"
        loader = _SourceLoader(name, str(file))
        spec = spec_from_file_location(name, file, loader=loader, submodule_search_locations=None)
        assert spec
        module = module_from_spec(spec)
        sys.modules[name] = module
        with self._adopting_folders():
            loader.exec_module(module)
        return module

    def forget(self) -> None:
        for name in list(sys.modules):
            if name.startswith(f"{self._name}."):
                sys.modules.pop(name, None)
        sys.modules.pop(self._name, None)

    @contextmanager
    def _adopting_folders(self) -> Iterator[None]:
        """The folders that a kernel puts on sys.path hold its helpers too, and not the next kernel's."""
        with _WATCHING_PATH:
            self._others_path = Counter(sys.path)
            try:
                yield
            finally:
                for folder in self._adopt_folders():
                    sys.path.remove(folder)
                self._others_path = None

    def _adopt_folders(self) -> list[str]:
        if self._others_path is None:
            return []
        added = (Counter(sys.path) - self._others_path).elements()
        # Installed libraries are no helpers: they may rely on their own names.
        own = [each for each in added if Path(each).is_dir() and not any(Path(each).glob("*.dist-info"))]
        first = list(itertools.takewhile(own.__contains__, sys.path))
        self._root.__path__ = list(dict.fromkeys(map(os.path.abspath, [*first, *self._root.__path__, *own])))
        return own

    def _is_helper(self, name: str) -> bool:
        top = name.partition(".")[0]
        if top in _NEVER_HELPERS or (top in sys.stdlib_module_names and top in sys.modules):
            return False
        self._adopt_folders()
        spec = _find(top, self._root.__path__)
        if spec and not spec.loader:  # a folder with no __init__.py gives way to any real module
            other = _find(top, [each for each in sys.path if Path(each).absolute() != Path(self._folder)])
            return not (other and other.loader)
        return spec is not None

    def _import(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        if level:
            return builtins.__import__(name, globals, locals, fromlist, level)
        if self._is_helper(name):
            module = builtins.__import__(f"{self._name}.{name}", fromlist=fromlist)
            return module if fromlist else sys.modules[f"{self._name}.{name.partition('.')[0]}"]
        before = Counter(sys.path)
        module = builtins.__import__(name, globals, locals, fromlist)
        if (others := self._others_path) is not None:
            others.update(Counter(sys.path) - before)
        return self._importlib if module is importlib else module

    def _import_module(self, name: str, package: str | None = None) -> ModuleType:
        is_helper = not name.startswith(".") and self._is_helper(name)
        return importlib.import_module(f"{self._name}.{name}" if is_helper else name, package)


class _SourceLoader(machinery.SourceFileLoader):
    """Reads the source every time: .pyc files and linecache miss a quick edit that keeps a file's size."""

    def get_code(self, fullname: str) -> CodeType:
        linecache.cache.pop(self.path, None)
        return _compiled(read_input(Path(self.path), "kernel file", limit_mib=16), self.path)

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = vars(sys.modules[self.name.partition(".")[0]])["__builtins__"]
        super().exec_module(module)


class _ExtensionLoader(machinery.ExtensionFileLoader):
    """Compiled modules are shared, since many cannot be initialised twice."""

    def create_module(self, spec: machinery.ModuleSpec) -> ModuleType:
        if self.path not in _EXTENSIONS:
            _EXTENSIONS[self.path] = super().create_module(spec)
        return _EXTENSIONS[self.path]


@lru_cache(maxsize=64)
def _compiled(source: bytes, file: str) -> CodeType:
    return compile(source, file, "exec", dont_inherit=True)


def _find(name: str, folders: Sequence[str]) -> machinery.ModuleSpec | None:
    """As Python looks for a module, but with no cached listing, which may lack a new file."""
    loaders = (_ExtensionLoader, machinery.EXTENSION_SUFFIXES), (_SourceLoader, [".py"])
    specs = [spec for each in folders if (spec := machinery.FileFinder(str(each), *loaders).find_spec(name))]
    return next((spec for spec in specs if spec.loader), specs[0] if specs else None)


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> machinery.ModuleSpec | None:
        return _find(name, path) if path and name.startswith(_PREFIX) else None


sys.meta_path.insert(0, _Finder)
