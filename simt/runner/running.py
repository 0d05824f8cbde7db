"""The public functions that go from a kernel to a Run, an ELF or a listing."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from simt.launch.job import Kernel
from simt.launch.options import JOB_OPTIONS, RUN_OPTIONS, ConfigSource, Loads, Reconverge, read_options
from simt.results.export import write_file
from simt.results.run import Run
from simt.runner.executing import Interrupted, execute
from simt.runner.preparing import prepare
from simt.support.arguments import path_of, whole_number
from simt.support.arrays import Data, FilePath
from simt.support.errors import SimtError
from simt.support.interrupts import ctrl_c_was_answered
from simt.toolchain import is_source


def run(
    kernel: Kernel | FilePath,
    *,
    config: ConfigSource = "radiance",
    settings: Mapping[str, object] | None = None,
    params: Mapping[str, object] | None = None,
    inputs: Mapping[str, Data] | None = None,
    seed: int = 0,
    loads: Loads = (),
    dumps: Mapping[str, str] | None = None,
    defines: Mapping[str, object] | None = None,
    include_dirs: Sequence[FilePath] = (),
    sources: Sequence[FilePath] = (),
    cflags: Sequence[str] = (),
    link_script: FilePath | None = None,
    reconverge: Reconverge | None = None,
    clang: FilePath | None = None,
    out: FilePath | None = None,
    max_cycles: int | None = None,
    functional: bool = False,
    sample: bool = False,
    strict: bool = True,
    sanitize: bool = False,
    profile: bool = True,
    trace: bool | Mapping[str, object] = False,
    probes: Mapping[str, str] | None = None,
    stop_at: int | str | None = None,
    jitter: int | None = None,
    against_trace: FilePath | None = None,
    gdb: int | None = None,
    on_progress: Callable[[int, int], None] | None = None,
    on_output: Callable[[str], None] | None = None,
) -> Run:
    """Run a built-in kernel, a decorated function, or a .py, .c, .cpp, .S, ELF, .hex or .bin file.

    Unusable input raises `SimtError` before anything is simulated. A run that ends badly still returns,
    with its `status`, its `message` and the tiles written so far. A folder is written only if `out` is given.
    `on_progress` gets the cycles and warp instructions so far; `on_output` gets each console line.
    With `gdb`, the run waits for GDB on that port of 127.0.0.1; 0 picks one, and standard error names it.
    """
    wanted, options = read_options(**_options_among(locals()))
    port = None if gdb is None else whole_number("the port for GDB", gdb, 0, 65535)
    try:
        return execute(prepare(kernel, wanted), options, on_progress, on_output, port)
    except Interrupted as interruption:
        if interruption.run.status != "interrupted" or interruption.run.stopped:
            raise  # it came too late to show in the run
        ctrl_c_was_answered.set()
        return interruption.run


def build(
    kernel: Kernel | FilePath,
    *,
    config: ConfigSource = "radiance",
    settings: Mapping[str, object] | None = None,
    params: Mapping[str, object] | None = None,
    defines: Mapping[str, object] | None = None,
    include_dirs: Sequence[FilePath] = (),
    sources: Sequence[FilePath] = (),
    cflags: Sequence[str] = (),
    link_script: FilePath | None = None,
    reconverge: Reconverge | None = None,
    clang: FilePath | None = None,
    out: FilePath | None = None,
    on_ir: Callable[[str], None] | None = None,
    on_cpp: Callable[[str], None] | None = None,
) -> bytes:
    """The ELF that `run` would compile, also written to the file `out` if that is given.

    `on_ir` and `on_cpp` get the IR and the C++ that a kernel in `simt.lang` becomes.
    """
    wanted, _ = read_options(**_options_among(locals()))
    job = prepare(kernel, wanted)
    if job.compiler is None:
        raise SimtError("this program is already built", job.program.name, "give a .c, .cpp, .S or .py file")
    for show, text, form in ((on_ir, job.intermediate, "IR"), (on_cpp, job.generated, "C++")):
        if show and text is None:
            cause = f"this kernel is not written in simt.lang, so no {form} is generated for it"
            raise SimtError(cause, job.program.name, "read its own source, or use `simt disasm`")
        if show and text:
            show(text)
    if out is not None:
        if path_of("out", out).suffix.lower() in (".py", ".h", ".hpp") or is_source(Path(out)):
            raise SimtError("the ELF would take a source file's name", str(out), "end the name with .elf")
        write_file(Path(out), job.program.image)
    return job.program.image


def disassemble(
    kernel: Kernel | FilePath,
    *,
    config: ConfigSource = "radiance",
    settings: Mapping[str, object] | None = None,
    params: Mapping[str, object] | None = None,
    defines: Mapping[str, object] | None = None,
    include_dirs: Sequence[FilePath] = (),
    sources: Sequence[FilePath] = (),
    cflags: Sequence[str] = (),
    link_script: FilePath | None = None,
    reconverge: Reconverge | None = None,
    clang: FilePath | None = None,
) -> str:
    """A listing of the instructions that `run` would execute."""
    from simt.program import listing
    from simt.target.isa import isa_for

    wanted, _ = read_options(**_options_among(locals()))
    job = prepare(kernel, wanted)
    assert job.config is not None
    return "".join(f"{line}\n" for line in listing.disassemble(job.program, isa_for(job.config)))


def _options_among(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: arguments[name] for name in JOB_OPTIONS + RUN_OPTIONS if name in arguments}
