"""The program in a file: compiled if it is source, loaded if it is a binary."""

from collections.abc import Mapping
from pathlib import Path

from simt._isa.rules import load_rules
from simt._job import Job, Request
from simt._program import load_program, program_from_elf
from simt._program.recognition import check_core
from simt._toolchain import compile_file, compiler_version

_MAX_KEPT_BYTES = 1 << 20
_SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".s")


def is_source(file: Path) -> bool:
    return file.suffix.lower() in _SOURCE_SUFFIXES


def job_for_file(file: Path, request: Request) -> Job:
    if not is_source(file):
        program = load_program(file, load_rules(request.config["isa"]).reset_address)
        check_core(program, request.config)
        return Job(program)
    elf = compile_file(
        file, request.config, defines=request.defines, include_dirs=request.include_dirs, clang=request.clang
    )
    return Job(
        program_from_elf(elf, file.name), compiler=compiler_version(request.clang), sources=source_text(file)
    )


def source_text(file: Path) -> dict[str, str]:
    """A source file's text by its name, unless it is too large to keep with a run."""
    is_kept = file.is_file() and file.stat().st_size <= _MAX_KEPT_BYTES
    return {file.name: file.read_text(encoding="utf-8", errors="replace")} if is_kept else {}


def defines_as_text(defines: Mapping[str, object]) -> dict[str, str]:
    """Macros as the compiler takes them. None stands for a bare `-D NAME`, which C defines as 1."""
    return {
        name: "1" if value is None else str(int(value) if isinstance(value, bool) else value)
        for name, value in defines.items()
    }
