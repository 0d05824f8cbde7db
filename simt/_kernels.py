"""Finding the kernel that a name or a path stands for."""

import hashlib
import os
import reprlib
import sys
import types
from pathlib import Path

from simt._arrays import FilePath
from simt._errors import SimtError, suggest
from simt._host import blaming
from simt._job import Job, Kernel, Request
from simt._paths import data_dir
from simt._reading import read_input
from simt._sources import is_source, job_for_file


class FileKernel(Kernel):
    """A source file or a binary, with no host side."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self.name = file.stem

    def job(self, request: Request) -> Job:
        if request.params or request.inputs:
            raise SimtError(
                f"{self._file.name} has no host side, so it has no parameters or named inputs",
                str(self._file),
                "use -D for macros and --load for data",
            )
        if (request.defines or request.include_dirs) and not is_source(self._file):
            cause = "this program is already built, so -D and -I would change nothing"
            raise SimtError(cause, str(self._file), "leave them out, or run its source")
        return job_for_file(self._file, request)


def builtin_names() -> list[str]:
    return sorted(file.stem for file in data_dir("kernels").glob("*.py") if not file.stem.startswith("_"))


def find_kernel(kernel: Kernel | FilePath) -> Kernel:
    """A built-in's name wins over a file of the same name, which `./NAME` reaches."""
    if isinstance(kernel, Kernel):
        return kernel
    if not isinstance(kernel, str | os.PathLike):
        raise SimtError(
            f"{reprlib.repr(kernel)} is not a kernel", cure="give a name, a path or a decorated function"
        )
    if kernel in builtin_names():
        return _from_python(data_dir("kernels") / f"{kernel}.py")
    file = Path(kernel)
    if str(kernel) == file.stem and not os.path.lexists(file):
        cause = f"'{kernel}' is neither a built-in kernel nor a file"
        raise SimtError(cause, cure=suggest(file.stem, builtin_names()))
    return _from_python(file) if file.suffix == ".py" else FileKernel(file)


def _from_python(file: Path) -> Kernel:
    """The kernel that `file` defines: its only one, or else the one named like the file."""
    found = {name: value for name, value in vars(_execute(file)).items() if isinstance(value, Kernel)}
    if file.stem in found:
        return found[file.stem]
    if len(found) == 1:
        return next(iter(found.values()))
    if found:
        cause = f"the file defines several kernels: {', '.join(found)}"
        raise SimtError(cause, str(file), f"name the one to run '{file.stem}', like the file")
    raise SimtError("the file defines no kernel", str(file), "decorate a function with @simt.lang.kernel")


def _execute(file: Path) -> types.ModuleType:
    """Run `file` as Python runs a script: from its source, able to import the files beside it."""
    source = read_input(file, "kernel file", limit_mib=16)
    file = file.resolve()
    module = types.ModuleType(f"_simt_kernel_{hashlib.sha256(bytes(file)).hexdigest()[:12]}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module
    sys.path.insert(0, str(file.parent))
    try:
        with blaming(file):
            exec(compile(source, file, "exec"), vars(module))
    finally:
        sys.path.remove(str(file.parent))
    return module
