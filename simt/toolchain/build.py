"""Compiling one source and linking it with the SDK's runtime."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, Protocol

from simt.support.errors import SimtError
from simt.support.paths import cached_bytes, cached_copy
from simt.target.addresses import SHARED_BASE, STACK_STRIDE
from simt.target.config.schema import gemmini_units
from simt.target.isa.rules import load_rules
from simt.toolchain.compiling import compile_object
from simt.toolchain.dependencies import find_dependencies
from simt.toolchain.linking import link
from simt.toolchain.tools import SDK, Tool, digest, find_compiler, find_linker


class Machine(Protocol):
    """A config: values by dotted key."""

    def __getitem__(self, key: str, /) -> Any: ...


_TARGET = ("--target=riscv32-unknown-elf", "-march=rv32imf", "-mabi=ilp32f", "-nostdlibinc")
_REPORTING = ("-fno-color-diagnostics", "-fno-caret-diagnostics", "-gdwarf-4", "-gline-tables-only")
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
_C = ("-x", "c", "-std=gnu17", *_CODE)
_CPP = (
    *("-x", "c++", "-std=gnu++20", *_CODE),
    *("-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics", "-fno-c++-static-destructors"),
)
# With -mno-relax, the instructions stay as they were written.
_ASSEMBLY = ("-x", "assembler-with-cpp", "-mno-relax")
_PLAIN_ASSEMBLY = ("-x", "assembler", "-mno-relax")
_LANGUAGES = {".c": _C, ".cpp": _CPP, ".cc": _CPP, ".cxx": _CPP, ".S": _ASSEMBLY, ".s": _PLAIN_ASSEMBLY}
SOURCE_SUFFIXES = tuple(_LANGUAGES)

_NO_DEFINES: Mapping[str, str | None] = MappingProxyType({})


def compile_file(
    source: Path,
    config: Machine,
    *,
    defines: Mapping[str, str | None] = _NO_DEFINES,
    include_dirs: Sequence[Path] = (),
    clang: str | None = None,
    extra_flags: Sequence[str] = (),
) -> bytes:
    """The ELF of a C, C++ or assembly file, built for the machine `config` and cached by content."""
    if not (rules := load_rules(config["isa"])).has_compiler:
        cause = f"simt cannot compile for {rules.title}: it runs only binaries from that core's own toolchain"
        raise SimtError(
            cause, source.name, "give a built ELF, or run this on a Vortex machine: --config radiance"
        )
    language = _language(source.suffix, str(source))
    if defines and language is _PLAIN_ASSEMBLY:
        cause = "a .s file is not preprocessed, so macros have no effect on it"
        raise SimtError(cause, str(source), "name it .S, or leave out -D")
    if not source.is_file():
        raise SimtError("there is no such source file", str(source), "check the path")
    for folder in include_dirs:
        if not folder.is_dir():
            raise SimtError("there is no such include folder", f"-I {folder}", "check the path")
    source = source.absolute()
    folders = [folder.absolute() for folder in include_dirs]
    compiler, linker = find_compiler(clang), find_linker()
    flags = [*language, *extra_flags, *_macro_flags({**_machine_macros(config), **defines})]
    flags += [f"-I{folder}" for folder in folders] + _common_flags()
    if language in (_ASSEMBLY, _PLAIN_ASSEMBLY):
        flags.append(f"-I{source.parent}")  # for .include and .incbin
    dependencies = find_dependencies(compiler, flags, source, folders)
    link_flags, sdk_key = _link_flags(config), _sdk_key(compiler)

    def build() -> bytes:
        program, runtime = compile_object(compiler, flags, source), _runtime(compiler, sdk_key)
        try:
            return link(linker, link_flags, program, runtime, source)
        except SimtError:
            # lld misreads the line table of code that it may still shorten, so fail again on fixed code.
            link(
                linker, link_flags, compile_object(compiler, [*flags, "-mno-relax"], source), runtime, source
            )
            raise

    if dependencies is None:
        return build()
    key = digest(dependencies.key, sdk_key, linker.fingerprint(), link_flags)
    return cached_bytes("build", f"{key}.elf", build, is_current=dependencies.are_unchanged)


def compile_text(
    text: str,
    suffix: str,
    config: Machine,
    *,
    defines: Mapping[str, str | None] = _NO_DEFINES,
    include_dirs: Sequence[Path] = (),
    clang: str | None = None,
    extra_flags: Sequence[str] = (),
) -> bytes:
    """As `compile_file`, for source text. It is kept in the cache, where its line table points."""
    _language(suffix, "")
    source = cached_copy("sources", digest(text) + suffix, text.encode())
    return compile_file(
        source, config, defines=defines, include_dirs=include_dirs, clang=clang, extra_flags=extra_flags
    )


def _language(suffix: str, place: str) -> tuple[str, ...]:
    if len(suffix) > 2:  # case tells .c from .C and .s from .S, and means nothing in .CPP
        suffix = suffix.lower()
    if suffix not in _LANGUAGES:
        raise SimtError(f"cannot compile a '{suffix}' file", place, "use one of " + ", ".join(_LANGUAGES))
    return _LANGUAGES[suffix]


def _machine_macros(config: Machine) -> dict[str, str | None]:
    cluster_barrier = config["barrier.scope"] == "cluster"
    values = {
        "NUM_CLUSTERS": config["clusters"],
        "NUM_CORES": config["cores"],
        "CORES_PER_CLUSTER": config["cores"],
        "NUM_WARPS": config["warps"],
        "NUM_THREADS": config["lanes"],
        "SMEM_SIZE": config["smem.size_kib"] * 1024,
        "SIMT_BARRIER_CORES": config["cores"] if cluster_barrier else 1,
        f"SIMT_TENSOR_{config['tensor.style'].upper()}": 1,
        f"SIMT_TENSOR_{config['tensor.input'].upper()}": 1,
    }
    values |= _gemmini_macros(config)
    if cluster_barrier:
        values["RADIANCE"] = 1
    return {name: str(value) for name, value in values.items()}


def _gemmini_macros(config: Machine) -> dict[str, int]:
    keys = ("gemmini.units", "smem.scope", "smem.size_kib", "smem.window_kib")
    values = {
        "UNITS": gemmini_units(*(config[key] for key in keys)),
        "DIM": config["gemmini.dim"],
        "SECOND_DIM": config["gemmini.second_dim"] or config["gemmini.dim"],
        "ELEMENT_BYTES": 2 if config["gemmini.element"] == "fp16" else 4,
        "ACCUMULATOR_SIZE": config["gemmini.accumulator_kib"] * 1024,
        "CISC": config["gemmini.cisc_generation"],
        **{f"TILE_{axis.upper()}": config[f"gemmini.tile_{axis}"] for axis in "mnk"},
    }
    return {f"SIMT_GEMMINI_{name}": value for name, value in values.items()}


def _macro_flags(macros: Mapping[str, str | None]) -> list[str]:
    for name, value in macros.items():
        if not re.fullmatch(r"[A-Za-z_]\w*(\([\w, .]*\))?", name) or re.search(r"[\0\r\n]", value or ""):
            raise SimtError(
                f"{name!r} is not a macro name with a one-line value", "-D", "write NAME or NAME=VALUE"
            )
    return [f"-D{name}" if value is None else f"-D{name}={value}" for name, value in sorted(macros.items())]


def _common_flags() -> list[str]:
    return [*_TARGET, *_REPORTING, "-isystem", str(SDK / "include")]


def _link_flags(config: Machine) -> list[str]:
    """The runtime is compiled once for all machines, so what it cannot read from a CSR comes as symbols."""
    symbols = {
        "__simt_console": SHARED_BASE + config["smem.window_kib"] * 1024,
        "__simt_cores_per_cluster": config["cores"],
        "__simt_barrier_cores": config["cores"] if config["barrier.scope"] == "cluster" else 1,
    }
    return [f"--defsym={name}={value}" for name, value in symbols.items()]


def _sdk_key(compiler: Tool) -> str:
    """Covers the SDK, and the code here that says how it is compiled and linked."""
    files = [*SDK.rglob("*"), *Path(__file__).parent.glob("*.py")]
    contents = [(str(path), path.read_bytes()) for path in sorted(files) if path.is_file()]
    return digest(compiler.fingerprint(), contents)


def _runtime(compiler: Tool, sdk_key: str) -> dict[str, bytes]:
    def build(source: Path) -> bytes:
        # Without -fno-builtin, clang would turn the loop in memset into a call of memset.
        language = [*_C, "-fno-builtin"] if source.suffix == ".c" else ["-x", "assembler-with-cpp"]
        flags = [*language, *_common_flags()]
        name = f"{sdk_key}-{source.stem}.o"
        return cached_bytes("runtime", name, lambda: compile_object(compiler, flags, source))

    return {f"{source.name}.o": build(source) for source in sorted((SDK / "runtime").glob("*.[cS]"))}
