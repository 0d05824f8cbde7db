"""From a kernel to a Run, an ELF or a listing."""

import logging
import signal
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

from simt.launch.finding import find_kernel
from simt.launch.job import Job, JobRequest, Kernel
from simt.launch.options import ConfigSource, JobOptions, Loads, RunOptions, path_of, read_options
from simt.launch.placement import add_loads, add_tile, parse_dump
from simt.launch.sources import defines_as_text
from simt.launch.tile_spec import TileSpec
from simt.results.bottleneck import describe_bottleneck
from simt.results.compare import check_own_references
from simt.results.export import write_file
from simt.results.run import Run
from simt.results.saving import prepare_folder, save_run
from simt.results.tiles import SLOTS, TileRecord
from simt.results.utilisation import machine_utilisation
from simt.runner.probes import parse_probes, parse_stop
from simt.runner.tracing import trace_filter, tracing
from simt.support.arrays import Data, FilePath
from simt.support.errors import SimtError, explain
from simt.support.float_mode import ieee_arithmetic
from simt.support.interrupts import catching_interrupts, ctrl_c_was_answered
from simt.target.addresses import SLOT_BYTES
from simt.target.config import load_config
from simt.toolchain import is_source

if TYPE_CHECKING:
    from simt.engine.session import Outcome


_PATIENCE_SECONDS = 5.0


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a run, which has been stored with its tiles so far."""

    def __init__(self, run: Run) -> None:
        super().__init__()
        self.run = run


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
    clang: FilePath | None = None,
    out: FilePath | None = None,
    max_cycles: int | None = None,
    functional: bool = False,
    strict: bool = False,
    sanitize: bool = False,
    profile: bool = True,
    trace: bool | Mapping[str, object] = False,
    probes: Mapping[str, str] | None = None,
    stop_at: int | str | None = None,
    jitter: int | None = None,
    on_progress: Callable[[int, int], None] | None = None,
    on_output: Callable[[str], None] | None = None,
) -> Run:
    """Run a built-in kernel, a decorated function, or a .py, .c, .cpp, .S, ELF, .hex or .bin file.

    Unusable input raises `SimtError` before anything is simulated. A run that ends badly still returns,
    with its `status`, its `message` and the tiles written so far. A folder is written only if `out` is given.
    `on_progress` gets the cycles and warp instructions so far; `on_output` gets each console line.
    """
    wanted, options = read_options(
        config=config,
        settings=settings,
        params=params,
        inputs=inputs,
        seed=seed,
        loads=loads,
        dumps=dumps,
        defines=defines,
        include_dirs=include_dirs,
        clang=clang,
        out=out,
        max_cycles=max_cycles,
        functional=functional,
        strict=strict,
        sanitize=sanitize,
        profile=profile,
        trace=trace,
        probes=probes,
        stop_at=stop_at,
        jitter=jitter,
    )
    try:
        return execute(prepare(kernel, wanted), options, on_progress, on_output)
    except Interrupted as interruption:
        if interruption.run.status != "interrupted" or interruption.run.stopped:
            raise  # it came too late to show in the run
        ctrl_c_was_answered.set()
        return interruption.run


@ieee_arithmetic()
def prepare(kernel: Kernel | FilePath, wanted: JobOptions) -> Job:
    """Build a kernel and read its inputs. The job can be executed any number of times, in any process."""
    found = find_kernel(kernel)
    request = JobRequest(
        load_config(wanted.config, wanted.settings),
        params=wanted.params,
        inputs=wanted.inputs,
        seed=wanted.seed,
        defines=defines_as_text(wanted.defines),
        include_dirs=wanted.include_dirs,
        clang=None if wanted.clang is None else str(wanted.clang),
    )
    with _explaining_delay(found.name):
        job = found.job(request)
    add_loads(job, wanted.loads)
    for name, text in wanted.dumps.items():
        add_tile(job, parse_dump(job.program, name, text))
    return replace(
        job,
        kernel=found.name,
        config=request.config,
        seed=request.seed,
        defines=request.defines,
        dumps=tuple(wanted.dumps),
    )


@contextmanager
def _explaining_delay(kernel: str) -> Iterator[None]:
    message = (
        "Still preparing %s: compiling it, and computing any inputs and reference on the host. "
        "That grows with the problem, and --max-cycles does not limit it..."
    )
    timer = threading.Timer(_PATIENCE_SECONDS, logging.getLogger("simt").warning, (message, kernel))
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()


@ieee_arithmetic()
def execute(
    job: Job,
    options: RunOptions,
    on_progress: Callable[[int, int], None] | None = None,
    on_output: Callable[[str], None] | None = None,
) -> Run:
    """Simulate a job that `prepare` made, and leave it unchanged.

    A signal to stop takes effect once the tiles so far are stored. Ctrl-C then raises `Interrupted`.
    """
    assert job.config is not None
    out = options.out
    probed, stop = parse_probes(job, options.probes), parse_stop(job.program, options.stop_at)
    traced = trace_filter(
        options.trace, job.program, job.config, is_stored=out is not None, is_timed=not options.functional
    )
    if out is not None:
        prepare_folder(out)

    from simt.engine.host.sanitizer.declared import launched_arrays
    from simt.engine.native.loader import load_engine
    from simt.engine.session import Options, Session
    from simt.runner.debugger import Debugger

    is_profiled = options.profile or bool(options.trace)
    mode = Options(options.functional, options.strict, options.max_cycles, options.jitter, is_profiled)
    machine = Session(job.config, job.program, mode)
    with closing(machine):
        for load in job.loads:
            machine.memory.write(load.address, load.data)
        if options.sanitize:
            marked = job.build_marked() if job.build_marked else None
            machine.sanitize(launched_arrays(job.loads, _declared_tiles(job)), marked)
        debugger = Debugger(machine, job, probed, stop)
        load_engine()  # it may have to be compiled, which Ctrl-C must be able to end
        with catching_interrupts() as signals, tracing(machine, traced, out or Path()) as drafts:
            outcome = machine.run(on_progress, on_output)
            result = replace(
                _result(job, outcome, debugger.tiles()),
                config=job.config.to_dict(),
                options={
                    **asdict(mode),
                    "sanitize": options.sanitize,
                    "trace": bool(options.trace),
                    "seed": job.seed,
                    "defines": dict(job.defines),
                },
            )
            result = debugger.completed(
                _profiled(_with_unwritten_outputs(result, job), outcome, job), outcome
            )
            if out is not None:
                result = save_run(result, out, drafts)
    if signals:
        with suppress(KeyboardInterrupt):
            for number in dict.fromkeys(signals):
                signal.raise_signal(number)
        raise Interrupted(result)
    return result


def build(
    kernel: Kernel | FilePath,
    *,
    config: ConfigSource = "radiance",
    settings: Mapping[str, object] | None = None,
    params: Mapping[str, object] | None = None,
    defines: Mapping[str, object] | None = None,
    include_dirs: Sequence[FilePath] = (),
    clang: FilePath | None = None,
    out: FilePath | None = None,
    on_cpp: Callable[[str], None] | None = None,
) -> bytes:
    """The ELF that `run` would compile, also written to the file `out` if that is given.

    `on_cpp` gets the C++ that a kernel in `simt.lang` becomes.
    """
    wanted, _ = read_options(
        config=config,
        settings=settings,
        params=params,
        defines=defines,
        include_dirs=include_dirs,
        clang=clang,
    )
    job = prepare(kernel, wanted)
    if job.compiler is None:
        raise SimtError("this program is already built", job.program.name, "give a .c, .cpp, .S or .py file")
    if on_cpp:
        if job.generated is None:
            cause = "this kernel is not written in simt.lang, so no C++ is generated for it"
            raise SimtError(cause, job.program.name, "read its own source, or use `simt disasm`")
        on_cpp(job.generated)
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
    clang: FilePath | None = None,
) -> str:
    """A listing of the instructions that `run` would execute."""
    from simt.program import listing
    from simt.target.isa import isa_for

    wanted, _ = read_options(
        config=config,
        settings=settings,
        params=params,
        defines=defines,
        include_dirs=include_dirs,
        clang=clang,
    )
    job = prepare(kernel, wanted)
    assert job.config is not None
    return "".join(f"{line}\n" for line in listing.disassemble(job.program, isa_for(job.config)))


def _result(job: Job, outcome: "Outcome", tiles: Mapping[str, TileRecord]) -> Run:
    comparison = check_own_references(tiles)
    status, message = outcome.status, outcome.message
    if status == "ok" and not comparison:
        status, message = "mismatch", str(comparison)
    program = job.program
    kind = "elf" if program.image.startswith(b"\x7fELF") else "bin" if _is_raw(program.name) else "hex"
    return Run(
        kernel=job.kernel,
        status=status,
        message=message,
        cycles=outcome.cycles,
        marked_cycles=outcome.marked_cycles,
        warp_instructions=outcome.warp_instructions,
        engine_seconds=outcome.engine_seconds,
        useful_macs=job.useful_macs,
        findings=list(outcome.findings),
        notes=list(outcome.notes),
        counters=outcome.counters,
        params=dict(job.params),
        program={"name": program.name, "kind": kind, "sha256": program.sha256, "compiler": job.compiler},
        checks=comparison.checks,
        console=outcome.console,
        inputs=job.inputs,
        tile_records=tiles,
        image=program.image,
    )


def _declared_tiles(job: Job) -> list[TileSpec]:
    return [tile for tile in job.tiles if tile.name not in job.dumps]


def _with_unwritten_outputs(result: Run, job: Job) -> Run:
    """Report the outputs that no check would miss. A run that ended early has a better explanation."""
    if result.status not in ("ok", "mismatch"):
        return result
    findings, notes = list(result.findings), list(result.notes)
    for spec in _declared_tiles(job):
        if spec.expected is None and not result.tile_records[spec.name].written.any():
            cause = f"the output '{spec.name}' was never written"
            cure = "store to it, or check the conditions and the address of the store"
            # A `debug_dump` is no promise: it may stand in a branch that these inputs do not take.
            is_debug_dump = job.generated is not None and spec.address & -SLOT_BYTES in SLOTS.values()
            report = {"kind": "unwritten-output", "message": explain(cause, "", cure)}
            (notes if is_debug_dump else findings).append(report)
    return replace(result, findings=findings, notes=notes)


def _profiled(result: Run, outcome: "Outcome", job: Job) -> Run:
    if outcome.measurements is None or outcome.cycles is None:
        return result
    busy = machine_utilisation(outcome.measurements, result.counters, outcome.cycles, result.config)
    core_cycles = outcome.cycles * result.config["clusters"] * result.config["cores"]
    return replace(
        result,
        counters={**result.counters, "utilisation": busy},
        bottleneck=describe_bottleneck(outcome.measurements, busy, job.program, core_cycles),
        measurements=replace(outcome.measurements, sources=job.sources),
    )


def _is_raw(name: str) -> bool:
    return name.lower().endswith(".bin")
