"""Keeping the caller's floating-point mode out of simt's arithmetic."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

if sys.platform == "win32":
    _DENORMALS_AND_ROUNDING = 0x03000300

    @contextmanager
    def _default_environment() -> Iterator[None]:
        control = ctypes.cdll.ucrtbase._controlfp
        callers = control(0, 0)
        control(0, _DENORMALS_AND_ROUNDING)
        try:
            yield
        finally:
            control(callers, _DENORMALS_AND_ROUNDING)

else:
    _C = ctypes.CDLL(None)
    _ENVIRONMENT_WORDS = 64  # more than any system's fenv_t
    if sys.platform == "linux":
        _FE_DFL_ENV = ctypes.c_void_p(-1)
    else:
        _FE_DFL_ENV = ctypes.cast(
            _C["_FE_DFL_ENV" if sys.platform == "darwin" else "__fe_dfl_env"], ctypes.c_void_p
        )

    @contextmanager
    def _default_environment() -> Iterator[None]:
        callers = (ctypes.c_uint64 * _ENVIRONMENT_WORDS)()
        _C.fegetenv(callers)
        _C.fesetenv(_FE_DFL_ENV)
        try:
            yield
        finally:
            _C.fesetenv(callers)


@contextmanager
def ieee_arithmetic() -> Iterator[None]:
    """Round to nearest, keep subnormals and trap nothing, in this thread. It also serves as a decorator.

    A library built with -ffast-math, or `torch.set_flush_denormal`, leaves a thread flushing subnormals.
    """
    traps: dict[str, Any] = {kind: "ignore" for kind, action in np.geterr().items() if action != "warn"}
    with _default_environment(), np.errstate(**traps):
        yield
