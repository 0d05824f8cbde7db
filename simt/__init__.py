"""A cycle-level simulator of the RISC-V Vortex / Radiance GPU cluster.

Nothing is loaded until a name is used, as every start of pytest imports this package: PYTEST_DONT_REWRITE
"""

# ruff: noqa: F405

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "Check",
    "Comparison",
    "Config",
    "Expected",
    "GoldenChange",
    "Goldens",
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
    "golden",
    "host_side",
    "jitter",
    "load_config",
    "open_run",
    "open_sweep",
    "report",
    "run",
    "sweep",
]

if TYPE_CHECKING:
    from simt._api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'simt' has no attribute '{name}'")
        return getattr(import_module("simt._api"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
