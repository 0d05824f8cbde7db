"""From a kernel and its options to a job."""

import hashlib
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from simt.launch.finding import find_kernel
from simt.launch.job import Job, JobRequest, Kernel
from simt.launch.options import JobOptions
from simt.launch.placement import add_loads, add_tile, parse_dump
from simt.launch.sources import defines_as_text
from simt.support.arrays import FilePath
from simt.support.float_mode import ieee_arithmetic
from simt.target.config import load_config

_PATIENCE_SECONDS = 5.0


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
        sources=wanted.sources,
        cflags=wanted.cflags,
        link_script=wanted.link_script,
        reconverge=wanted.reconverge,
        clang=None if wanted.clang is None else str(wanted.clang),
    )
    with _explaining_delay(found.name):
        job = found.job(request)
    own_loads = len(job.loads)
    add_loads(job, wanted.loads)
    for name, text in wanted.dumps.items():
        add_tile(job, parse_dump(job.program, name, text))
    return replace(
        job,
        kernel=found.name,
        config=request.config,
        seed=request.seed,
        build_options={
            "defines": dict(request.defines),
            "sources": [source.name for source in request.sources],
            "cflags": list(request.cflags),
            "link_script": request.link_script and request.link_script.name,
            "reconverge": job.reconverge,
            "inputs": {
                name: _digest(job.inputs[name].tobytes()) for name in wanted.inputs if name in job.inputs
            },
            "loads": {f"{load.address:#x}": _digest(load.data) for load in job.loads[own_loads:]},
        },
        dumps=tuple(wanted.dumps),
    )


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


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
