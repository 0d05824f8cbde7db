"""Kernels whose host side is a Python function: it builds a program, fills memory and names tiles."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from simt.launch.blaming import blaming
from simt.launch.inputs import Input, bind_inputs, refuse_missing
from simt.launch.job import Job, JobRequest, Kernel
from simt.launch.options import Reconverge, checked_reconverge, listed
from simt.launch.parameters import declared_parameters, parse_parameters, refuse_unknown
from simt.launch.placement import add_loads, add_tile
from simt.launch.sources import defines_as_text, job_for_file
from simt.launch.tile_spec import Expected, TileSpec, Tolerance
from simt.support.arrays import Data, FilePath, by_value, is_float, shape_text
from simt.support.errors import SimtError
from simt.support.packing import stored_type


class Host:
    """What a `host_side` function describes its launch to."""

    def __init__(self, request: JobRequest, folder: Path, params: Mapping[str, object]) -> None:
        self._request = request
        self._folder = folder
        self._job: Job | None = None
        self._params = dict(params)

    def setting(self, key: str) -> Any:
        """A value of the machine's config, by the key that `--set` takes, such as `lanes`."""
        refuse_unknown("key", [key], self._request.config, "the config")
        return self._request.config[key]

    def choose(self, parameter: str, value: bool | int | float | str) -> None:
        """Have the run record this value of a parameter that the user left to the kernel."""
        refuse_unknown("parameter", {parameter: value}, self._params, "the kernel")
        if not isinstance(value, bool | int | float | str):
            raise SimtError(f"'{parameter}' cannot be {value!r}", cure="give a bool, int, float or str")
        self._params[parameter] = value

    def program(
        self,
        file: FilePath,
        *,
        defines: Mapping[str, object] | None = None,
        include_dirs: Sequence[FilePath] = (),
        sources: Sequence[FilePath] = (),
        reconverge: Reconverge = "auto",
    ) -> None:
        """Name the program, a source file or a binary. Paths start from the Python file's folder.

        `reconverge` is "manual" for a program with its own split and join. The user's option overrides it.
        """
        if self._job is not None:
            raise SimtError("the program is named twice", cure="call host.program once")
        request = replace(
            self._request,
            defines={**defines_as_text(defines or {}), **self._request.defines},
            include_dirs=[*self._request.include_dirs, *(self._folder / each for each in include_dirs)],
            sources=[*(self._folder / each for each in listed(sources)), *self._request.sources],
        )
        self._job = job_for_file(self._folder / file, request, checked_reconverge(reconverge))

    def load(self, where: int | str, data: Data) -> None:
        """Put an array, bytes or a file at an address, a symbol or a section before the run.

        `where` may end in a type, as in "x:f32", to convert the elements. float64 and int64 need one.
        """
        add_loads(self._started(), [(where, self._folder / data if isinstance(data, str) else data)])

    def tile(
        self,
        name: str,
        where: int | str,
        *,
        expected: ArrayLike | None = None,
        dtype: DTypeLike | None = None,
        shape: int | Sequence[int] | None = None,
        tolerance: float | None = None,
        atol: float = 0.0,
    ) -> None:
        """Name an array that the program leaves in memory. Name tiles in the order they are computed.

        `shape` and `dtype` default to those of `expected`, with 64-bit types read as their 32-bit kin.
        An element may be off by `atol` plus `tolerance` times the scale of the expected tile.
        """
        job = self._started()
        values = None if expected is None else np.atleast_1d(by_value(expected, f"tile '{name}'")).copy()
        if isinstance(shape, int):
            shape = (shape,)
        elif shape is None:
            if values is None:
                raise SimtError(f"tile '{name}' has no shape", cure="give shape= or expected=")
            shape = values.shape
        sizes = tuple(int(size) for size in shape)
        if values is not None and values.shape != sizes:
            cause = f"tile '{name}' is {shape_text(sizes)}, but {shape_text(values.shape)} is expected of it"
            raise SimtError(cause, cure="make the two agree")
        if dtype is None:
            dtype = "f32" if values is None else _narrowed(values.dtype)
        address = job.program.resolve(where)
        extra, may_be_nan = (
            (expected.atol, expected.may_be_nan) if isinstance(expected, Expected) else (0, None)
        )
        allowed = Tolerance(tolerance, Tolerance(absolute=atol).absolute + extra)
        stored, by_rows = stored_type(dtype)
        add_tile(job, TileSpec(name, address, stored, sizes, values, allowed, may_be_nan, by_rows))

    def useful_macs(self, count: int) -> None:
        """State how many multiply-accumulates the problem needs, so that runs report a rate."""
        self._started().useful_macs = int(count)

    def _started(self) -> Job:
        if self._job is None:
            raise SimtError("no program has been named", cure="call host.program(FILE) first")
        return self._job


def _narrowed(dtype: np.dtype[Any]) -> DTypeLike:
    if dtype.itemsize < 8:
        return dtype
    return "f32" if is_float(dtype) else f"{dtype.kind}32"


class HostKernel(Kernel):
    """A function decorated with `host_side`."""

    def __init__(self, function: Callable[..., None], inputs: Mapping[str, str]) -> None:
        code = inspect.unwrap(function).__code__
        self._function = function
        self._file = Path(code.co_filename)
        self._folder = self._file.resolve().parent
        self._place = f"{self._file}:{code.co_firstlineno}"
        self.name = function.__name__
        self.summary = (inspect.getdoc(function) or "").partition("\n")[0]
        self.parameters = declared_parameters(function, self._place)
        self.input_types = dict(inputs)
        self._inputs = [Input.parse(name, text, self._place) for name, text in inputs.items()]
        self._check_signature()

    def _check_signature(self) -> None:
        integers = [parameter.name for parameter in self.parameters if parameter.type is int]
        for each in self._inputs:
            for size in each.sizes:
                if isinstance(size, str) and size not in integers:
                    cause = f"input '{each.name}' has the size '{size}', which is no integer parameter"
                    raise SimtError(cause, self._place, f"add '*, {size}: int = 64' to the function")
        arguments = inspect.signature(self._function).parameters.values()
        positional = [each.name for each in arguments if each.kind is not each.KEYWORD_ONLY]
        if not positional or sorted(positional[1:]) != sorted(self.input_types):
            wanted = ", ".join(["host", *self.input_types, "*", "PARAMETERS"])
            cause = "the function's arguments do not match its inputs"
            raise SimtError(cause, self._place, f"declare it as {self.name}({wanted})")

    def job(self, request: JobRequest) -> Job:
        chosen = parse_parameters(self.parameters, request.params, self.name)
        refuse_unknown("input", request.inputs, self.input_types, self.name)
        refuse_missing(list(self.input_types), request.inputs, self._place)
        defaults = {parameter.name: parameter.default for parameter in self.parameters}
        inputs, params = bind_inputs(self._inputs, request.inputs, chosen, defaults, request.seed)
        host = Host(request, self._folder, params)
        with blaming(self._file):
            self._function(host, **inputs, **params)
        if host._job is None:
            raise SimtError(f"{self.name} names no program", self._place, "call host.program(FILE)")
        return replace(host._job, params=host._params, inputs=inputs)


def host_side(*, inputs: Mapping[str, str] | None = None) -> Callable[[Callable[..., None]], Kernel]:
    """Make a kernel of a function `f(host, INPUTS..., *, PARAMETERS...)`.

    `inputs` gives each named input a type such as `"f32[rows, 64]"`, where `rows` is an integer parameter.
    An array that the user gives sets the parameters in its shape. With none given, all are seeded random.
    """
    return lambda function: HostKernel(function, inputs or {})
