"""The program in a file: compiled if it is source, loaded if it is a binary."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from simt.launch.job import Job, JobRequest, Kernel
from simt.program import load_program, program_from_elf
from simt.program.recognition import check_core
from simt.support.errors import SimtError
from simt.toolchain import compile_file, compiler_version, is_source

_MAX_KEPT_BYTES = 1 << 20
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)', re.MULTILINE)


class FileKernel(Kernel):
    """A source file or a binary, with no host side."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self.name = file.stem

    def job(self, request: JobRequest) -> Job:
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


def job_for_file(file: Path, request: JobRequest) -> Job:
    if not is_source(file):
        program = load_program(file, request.target.rules.reset_address)
        check_core(program, request.config)
        return Job(program)
    elf = compile_file(
        file, request.target, defines=request.defines, include_dirs=request.include_dirs, clang=request.clang
    )
    return Job(
        program_from_elf(elf, file.name),
        compiler=compiler_version(request.clang),
        sources=source_texts(file, request.include_dirs),
    )


def source_texts(source: Path, include_dirs: Sequence[Path]) -> dict[str, str]:
    """The text, by file name, of a source and of the headers that it includes from its own folders."""
    folders = [folder.resolve() for folder in (source.parent, *include_dirs)]
    texts: dict[str, str] = {}
    files, room = [source], _MAX_KEPT_BYTES
    for file in files:
        with suppress(OSError, ValueError):
            is_own = file == source or any(map(file.resolve().is_relative_to, folders))
            if file.name not in texts and is_own and file.is_file() and file.stat().st_size <= room:
                texts[file.name] = text = file.read_text(encoding="utf-8", errors="replace")
                room -= len(text)
                files += [
                    folder / name for name in _INCLUDE.findall(text) for folder in (file.parent, *folders)
                ]
    return texts


def defines_as_text(defines: Mapping[str, object]) -> dict[str, str]:
    """Macros as the compiler takes them. None stands for a bare `-D NAME`, which C defines as 1."""
    return {
        name: "1" if value is None else str(int(value) if isinstance(value, bool) else value)
        for name, value in defines.items()
    }
