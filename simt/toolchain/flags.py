"""The compiler's flags: for each language, and for all sources of one target."""

import re
from collections.abc import Mapping
from pathlib import Path

from simt.support.errors import SimtError
from simt.target.addresses import STACK_STRIDE
from simt.target.sdk import BuildRecipe
from simt.toolchain.tools import libcxx_headers

_REPORTING = ("-fno-color-diagnostics", "-fno-caret-diagnostics", "-gdwarf-4", "-gline-tables-only")
# For text with a line table of its own, which takes its version from here.
ASSEMBLING = ("-c", "-x", "assembler", "-gdwarf-4", "-fdebug-compilation-dir=.")
_CODE = (
    "-O2",
    "-fconvergent-functions",  # or a barrier is copied into both arms of a branch, and a warp arrives twice
    "-fno-jump-tables",  # lanes cannot reconverge after a jump whose targets are unknown
    "-fno-math-errno",
    "-ffunction-sections",
    "-fdata-sections",
    "-Werror=return-type",
    "-Werror=main-return-type",  # the verdict would be whatever a0 held
    f"-Wframe-larger-than={STACK_STRIDE}",
    "-Werror=frame-larger-than",  # it would silently overwrite the next thread's stack
)
C = ("-x", "c", "-std=gnu17", *_CODE)
_CPP = (
    *("-x", "c++", "-std=gnu++20", *_CODE),
    *("-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics", "-fno-c++-static-destructors"),
)
# The wheel's libc++ has no file of settings.
_LIBCXX = (
    *("ABI_VERSION=1", "ABI_NAMESPACE=__1", "HAS_THREADS=0", "REMOVE_TRANSITIVE_INCLUDES"),
    "HARDENING_MODE=_LIBCPP_HARDENING_MODE_NONE",
    "ASSERTION_SEMANTIC_DEFAULT=_LIBCPP_ASSERTION_SEMANTIC_IGNORE",
)
# With -mno-relax, the instructions stay as they were written.
ASSEMBLY = ("-x", "assembler-with-cpp", "-mno-relax")
PLAIN_ASSEMBLY = ("-x", "assembler", "-mno-relax")
_LANGUAGES = {".c": C, ".cpp": _CPP, ".cc": _CPP, ".cxx": _CPP, ".S": ASSEMBLY, ".s": PLAIN_ASSEMBLY}


def is_source(file: Path) -> bool:
    return file.suffix.lower() in _LANGUAGES


def is_assembly(file: Path) -> bool:
    return file.suffix in (".S", ".s")


def language_flags(suffix: str, place: str) -> tuple[str, ...]:
    if len(suffix) > 2:  # case tells .c from .C and .s from .S, and means nothing in .CPP
        suffix = suffix.lower()
    if suffix not in _LANGUAGES:
        raise SimtError(f"cannot compile a '{suffix}' file", place, "use one of " + ", ".join(_LANGUAGES))
    return _LANGUAGES[suffix]


def common_flags(recipe: BuildRecipe) -> list[str]:
    headers = ["-nostdlibinc", *(f"-isystem{each}" for each in recipe.include_dirs)]
    if recipe.has_libcxx:
        headers += [f"-idirafter{libcxx_headers()}", *(f"-D_LIBCPP_{setting}" for setting in _LIBCXX)]
    return [*recipe.flags, *_REPORTING, *headers]


def macro_flags(macros: Mapping[str, str | None]) -> list[str]:
    for name, value in macros.items():
        if not re.fullmatch(r"[A-Za-z_]\w*(\([\w, .]*\))?", name) or re.search(r"[\0\r\n]", value or ""):
            raise SimtError(
                f"{name!r} is not a macro name with a one-line value", "-D", "write NAME or NAME=VALUE"
            )
    return [f"-D{name}" if value is None else f"-D{name}={value}" for name, value in sorted(macros.items())]
