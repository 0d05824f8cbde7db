"""The program in a file: compiled if it is source, loaded if it is a binary."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from simt.launch.job import Job, JobRequest, Kernel
from simt.launch.options import Reconverge
from simt.program import load_program, program_from_elf
from simt.program.recognition import check_core
from simt.support.errors import SimtError
from simt.toolchain import compile_file, compiler_version, is_assembly, is_source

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


def job_for_file(file: Path, request: JobRequest, usual: Reconverge = "auto") -> Job:
    if not is_source(file):
        _refuse_to_rebuild(file, request)
        program = load_program(file, request.target.rules.reset_address)
        check_core(program, request.config)
        return Job(program)
    files = [file, *request.sources]
    return Job(
        program_from_elf(compile_file(file, request.target, **request.build_options(usual)), file.name),
        compiler=compiler_version(request.clang),
        reconverge=None if all(map(is_assembly, files)) else request.reconverge or usual,
        sources=source_texts(files, request.include_dirs),
    )


def _refuse_to_rebuild(file: Path, request: JobRequest) -> None:
    given = {
        "--source": request.sources,
        "--cflag": request.cflags,
        "--link-script": request.link_script,
        "--reconverge auto": request.reconverge == "auto",
    }
    for option in filter(given.get, given):
        cause = f"this program is already built, so {option} would change nothing"
        raise SimtError(cause, str(file), "leave it out, or run the program's source")


def source_texts(sources: Sequence[Path], include_dirs: Sequence[Path]) -> dict[str, str]:
    """The text, by file name, of sources and of the headers that they include from their own folders."""
    folders = [folder.resolve() for folder in (*(source.parent for source in sources), *include_dirs)]
    texts: dict[str, str] = {}
    files, room = [*sources], _MAX_KEPT_BYTES
    for file in files:
        with suppress(OSError, ValueError):
            is_own = file in sources or any(map(file.resolve().is_relative_to, folders))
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
