"""What watches a run: the parts that it may use, and the outcome that it may add to."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from simt.engine.host.code import Decoder
from simt.engine.host.findings import Findings
from simt.engine.host.memory import HostMemory
from simt.engine.host.profile.profiling import Profiling
from simt.engine.native.layout import Arena
from simt.engine.state.codes import HostCall
from simt.engine.state.machine import Machine
from simt.program import Program
from simt.results.records.measurements import Measurements
from simt.target.config import Config
from simt.target.isa.rules import Rules

Server = Callable[[int, int], int | None]  # from a request's two arguments to its answer, if it has one


@dataclass(frozen=True)
class Parts:
    arena: Arena
    machine: Machine
    config: Config
    rules: Rules
    program: Program
    memory: HostMemory
    decoder: Decoder
    profiling: Profiling
    reports: Findings


@dataclass(frozen=True)
class Outcome:
    status: str
    message: str
    cycles: int | None
    marked_cycles: int | None
    warp_instructions: int
    engine_seconds: float
    findings: list[dict[str, Any]]
    notes: list[dict[str, Any]]
    counters: dict[str, Any]
    console: str
    stopped: bool
    measurements: Measurements | None
    sampling: dict[str, Any] | None = None  # an estimate that has a `reason` is not fit for use
    counters_estimated_from: int | None = None  # the cycle in which the program first read one after a gap


class Observer:
    """`Session.attach` makes one from the `Parts`, and its constructor switches its compiled half on."""

    def servers(self) -> Mapping[HostCall, Server]:
        return {}

    def finish(self, outcome: Outcome) -> None:
        """The run has ended. Findings and notes go into the outcome's lists."""
