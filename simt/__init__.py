"""A cycle-level simulator of the RISC-V Vortex / Radiance GPU cluster.

Nothing is loaded until a name is used, as every start of pytest imports this package: PYTEST_DONT_REWRITE
"""

from importlib import import_module
from typing import TYPE_CHECKING

_HOMES = {
    "Check": "results.compare",
    "Comparison": "results.compare",
    "Config": "target.config",
    "Expected": "launch.tile_spec",
    "GoldenChange": "regression.change",
    "Goldens": "regression.goldens",
    "Host": "launch.host_side",
    "Profile": "results.profile",
    "ProfileEntry": "results.profile",
    "Run": "results.run",
    "SimtError": "support.errors",
    "Stability": "regression.jitter",
    "Sweep": "sweeps.result",
    "Write": "results.writes",
    "build": "runner.running",
    "catalog": "launch.catalog",
    "check": "results.check",
    "conformance": "regression.conformance",
    "disassemble": "runner.running",
    "golden": "regression.goldens",
    "host_side": "launch.host_side",
    "jitter": "regression.jitter",
    "load_config": "target.config",
    "open_run": "results.opening",
    "open_sweep": "sweeps.result",
    "report": "results.report",
    "run": "runner.running",
    "sweep": "sweeps.api",
}

if TYPE_CHECKING:
    from simt.launch.catalog import catalog as catalog
    from simt.launch.host_side import Host as Host
    from simt.launch.host_side import host_side as host_side
    from simt.launch.tile_spec import Expected as Expected
    from simt.regression.change import GoldenChange as GoldenChange
    from simt.regression.conformance import conformance as conformance
    from simt.regression.goldens import Goldens as Goldens
    from simt.regression.goldens import golden as golden
    from simt.regression.jitter import Stability as Stability
    from simt.regression.jitter import jitter as jitter
    from simt.results.check import check as check
    from simt.results.compare import Check as Check
    from simt.results.compare import Comparison as Comparison
    from simt.results.opening import open_run as open_run
    from simt.results.profile import Profile as Profile
    from simt.results.profile import ProfileEntry as ProfileEntry
    from simt.results.report import report as report
    from simt.results.run import Run as Run
    from simt.results.writes import Write as Write
    from simt.runner.running import build as build
    from simt.runner.running import disassemble as disassemble
    from simt.runner.running import run as run
    from simt.support.errors import SimtError as SimtError
    from simt.sweeps.api import sweep as sweep
    from simt.sweeps.result import Sweep as Sweep
    from simt.sweeps.result import open_sweep as open_sweep
    from simt.target.config import Config as Config
    from simt.target.config import load_config as load_config
else:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'simt' has no attribute '{name}'")
        return getattr(import_module(f"simt.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_HOMES})
