"""A cycle-level simulator of the RISC-V Vortex / Radiance GPU cluster."""

from simt._errors import SimtError
from simt._host import Host, host_side

__all__ = ["Host", "SimtError", "host_side"]
