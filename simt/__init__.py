"""A cycle-level simulator of the RISC-V Vortex / Radiance GPU cluster."""

from simt._catalog import catalog
from simt._config import Config, load_config
from simt._conformance import conformance
from simt._errors import SimtError
from simt._host import Host, host_side
from simt._jitter import Stability, jitter
from simt._report import report
from simt._results.check import check
from simt._results.compare import Check, Comparison
from simt._results.opening import open_run
from simt._results.profile import Profile, ProfileEntry
from simt._results.run import Run
from simt._results.writes import Write
from simt._runner import build, disassemble, run
from simt._sweep.api import sweep
from simt._sweep.result import Sweep, open_sweep

__all__ = [
    "Check",
    "Comparison",
    "Config",
    "Host",
    "Profile",
    "ProfileEntry",
    "Run",
    "SimtError",
    "Stability",
    "Sweep",
    "Write",
    "build",
    "catalog",
    "check",
    "conformance",
    "disassemble",
    "host_side",
    "jitter",
    "load_config",
    "open_run",
    "open_sweep",
    "report",
    "run",
    "sweep",
]
