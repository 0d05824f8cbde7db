"""Several launches that share device memory."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from simt.lang.frontend.tiles import ElementType, dtype_named
from simt.lang.host.arguments import In, InOut
from simt.lang.host.kernel import PythonKernel
from simt.lang.ir.buffers import DTYPES
from simt.launch.finding import find_kernel
from simt.launch.job import Job, JobRequest, Kernel, Load
from simt.launch.options import ConfigSource, require_mappings
from simt.launch.parameters import refuse_unknown
from simt.results.run import Run
from simt.runner.running import run
from simt.support.arrays import (
    Array,
    FilePath,
    by_value,
    converted,
    dtype_name,
    dtype_of,
    is_float,
    shape_text,
)
from simt.support.errors import SimtError
from simt.support.float_mode import ieee_arithmetic
from simt.target.config import load_config


class DeviceArray:
    """An array that keeps its contents from one launch to the next. `Device.array` makes one."""

    def __init__(self, values: Array) -> None:
        self._values = values

    @property
    def shape(self) -> tuple[int, ...]:
        return self._values.shape

    def numpy(self) -> Array:
        """A copy of what it holds now."""
        return self._values.copy()


class _WithOutputs(Kernel):
    """A kernel whose outputs start from the contents of device arrays."""

    def __init__(self, kernel: PythonKernel, written: Mapping[str, DeviceArray]) -> None:
        self._kernel, self._written, self.name = kernel, written, kernel.name

    def job(self, request: JobRequest) -> Job:
        job = self._kernel.job(request)
        for tile in job.tiles:
            if array := self._written.get(tile.name):
                values = array._values
                if (values.shape, values.dtype) != (tile.shape, tile.dtype):
                    raise SimtError(
                        f"'{tile.name}' is {dtype_name(tile.dtype)} {shape_text(tile.shape)}, "
                        f"but its device array is {dtype_name(values.dtype)} {shape_text(values.shape)}",
                        cure="make the two agree",
                    )
                if tile.name not in self._kernel.input_types:
                    job.loads.append(Load(tile.address, values.tobytes()))
        return job


def _refuse_alias(written: str, array: DeviceArray, arrays: Mapping[str, Any]) -> None:
    """A kernel is compiled for arrays that do not overlap, so it would not see its own stores."""
    for other, given in arrays.items():
        if given is array and other != written:
            raise SimtError(
                f"'{written}' and '{other}' are the same device array, and the kernel writes '{written}'",
                cure="declare one InOut argument, or give a copy: array.numpy() for an input",
            )


class Device:
    """A machine whose arrays outlive a launch. Each launch starts with cold caches, and has its own `Run`."""

    def __init__(
        self, config: ConfigSource = "radiance", *, settings: Mapping[str, object] | None = None
    ) -> None:
        self._config = load_config(config, settings).to_dict()  # type: ignore[arg-type]

    @ieee_arithmetic()
    def array(self, values: Any, dtype: ElementType | str | None = None) -> DeviceArray:
        """A copy of `values` on the device. With no `dtype`, a type that kernels lack becomes f32 or i32."""
        array = np.atleast_1d(by_value(values, "a device array"))
        name = dtype_name(array.dtype)
        name = name if name in DTYPES else "f32" if is_float(array.dtype) else "i32"
        return DeviceArray(converted(array, dtype_of(dtype_named(dtype or name).name), "a device array"))

    def launch(self, kernel: Kernel | FilePath, arrays: Mapping[str, Any], **options: Any) -> Run:
        """Run a Python kernel on NumPy arrays and device arrays, by name. `options` are those of `simt.run`.

        The device arrays that the kernel writes are updated, unless the run ends in a fault or is cut short.
        """
        found = find_kernel(kernel)
        if not isinstance(found, PythonKernel):
            raise SimtError(f"{found.name} is not written in simt.lang", cure="run it with simt.run")
        require_mappings(arrays=arrays)
        refuse_unknown("array", arrays, found.arrays, found.name)
        inputs: dict[str, Any] = {}
        written = {}
        for name, declared in found.arrays.items():
            given = arrays.get(name)
            if isinstance(declared, In):
                if given is None and not declared._optional and not declared._default:
                    raise SimtError(f"input '{name}' is missing", cure="give a NumPy array or a device array")
                inputs[name] = given._values if isinstance(given, DeviceArray) else given
            elif given is not None and not isinstance(given, DeviceArray):
                cure = "give a device array, or leave it out and read the run's tiles"
                raise SimtError(f"output '{name}' cannot be written to a host array", cure=cure)
            if isinstance(given, DeviceArray) and (isinstance(declared, InOut) or name not in inputs):
                written[name] = given
        for name, array in written.items():
            _refuse_alias(name, array, arrays)
        result = run(_WithOutputs(found, written), config=self._config, inputs=inputs, **options)
        if result.status in ("ok", "mismatch"):
            for name, array in written.items():
                array._values = result.tiles[name].copy()
        return result
