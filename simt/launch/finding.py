"""Finding the kernel that a name or a path stands for, and listing what comes with simt."""

import copy
import os
import reprlib
import weakref
from pathlib import Path
from types import ModuleType
from typing import Any

from simt.launch.blaming import blaming
from simt.launch.importing import KernelPackage
from simt.launch.job import Kernel
from simt.launch.sources import FileKernel
from simt.support.arrays import FilePath
from simt.support.errors import SimtError, suggest
from simt.support.paths import data_dir
from simt.target.config import config_names, load_config


def _builtin_files() -> dict[str, Path]:
    """Each lies directly in the folder of its family."""
    return {file.stem: file for file in data_dir("kernels").glob("*/*.py")}


def builtin_names() -> list[str]:
    return sorted(_builtin_files())


def find_kernel(kernel: Kernel | FilePath) -> Kernel:
    """A built-in's name wins over a file of the same name, which `./NAME` reaches."""
    if isinstance(kernel, Kernel):
        return kernel
    if not isinstance(kernel, str | os.PathLike):
        raise SimtError(
            f"{reprlib.repr(kernel)} is not a kernel", cure="give a name, a path or a decorated function"
        )
    if isinstance(kernel, str) and (builtin := _builtin_files().get(kernel)):
        return _from_python(builtin)
    file = Path(kernel)
    if str(kernel) == file.stem and not os.path.lexists(file):
        cause = f"'{kernel}' is neither a built-in kernel nor a file"
        raise SimtError(cause, cure=suggest(file.stem, builtin_names()))
    return _from_python(file) if file.suffix.lower() == ".py" else FileKernel(file)


def _from_python(file: Path) -> Kernel:
    source = file.resolve() if os.path.lexists(file) and file.is_file() else file
    package = KernelPackage(source.parent)
    try:
        with blaming(source):
            module = package.run(source)
        # A function may import a helper for as long as the kernel is in use. The package holds the original
        # kernel, so only a copy can tell when that ends.
        kernel = copy.copy(_kernel_in(module, file))
    except BaseException:
        package.forget()
        raise
    weakref.finalize(kernel, package.forget)
    return kernel


def _kernel_in(module: ModuleType, file: Path) -> Kernel:
    """The kernel that `file` defines: its only one, or else the one named like the file."""
    found = {name: value for name, value in vars(module).items() if isinstance(value, Kernel)}
    if file.stem in found:
        return found[file.stem]
    if len(found) == 1:
        return next(iter(found.values()))
    if found:
        cause = f"the file defines several kernels: {', '.join(found)}"
        raise SimtError(cause, str(file), f"name the one to run '{file.stem}', like the file")
    raise SimtError("the file defines no kernel", str(file), "decorate a function with @simt.lang.kernel")


def catalog() -> dict[str, dict[str, dict[str, Any]]]:
    """The built-in `kernels` (summary, params, inputs) and `configs` (description and every key), by name."""
    kernels = {name: find_kernel(name) for name in builtin_names()}
    return {
        "kernels": {
            name: {
                "summary": kernel.summary,
                "params": {parameter.name: parameter.default for parameter in kernel.parameters},
                "inputs": dict(kernel.input_types),
            }
            for name, kernel in kernels.items()
        },
        "configs": {name: load_config(name).to_dict() for name in config_names()},
    }
