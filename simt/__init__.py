"""A cycle-level simulator of the RISC-V Vortex / Radiance GPU cluster.

Nothing is loaded until a name is used, as every start of pytest imports this package: PYTEST_DONT_REWRITE
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
