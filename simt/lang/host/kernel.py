"""The `kernel` decorator, and the job that a decorated function makes of a request."""

import inspect
import linecache
import logging
import math
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np

from simt.lang.emitter.lines import for_compiler, for_reader
from simt.lang.frontend.interpreter import Function
from simt.lang.frontend.mistakes import refuse_lost_results
from simt.lang.host.arguments import Declared, In, InOut, Problem, as_declared, bind, call_by_name
from simt.lang.host.compiling import build, translate, usual_reconverge
from simt.lang.ir.buffers import DTYPES, Buffer, BufferRole
from simt.lang.ir.kernel import KernelIr
from simt.lang.ir.listing import listing
from simt.lang.ir.places import Place
from simt.lang.operations.debugging import PARAMETERS, dump_options
from simt.lang.passes.products import FP16_TOLERANCE, fallback_notes, rounds_to_fp16
from simt.lang.passes.turns import one_cluster_notes
from simt.launch.blaming import blaming
from simt.launch.job import Job, JobRequest, Kernel, Load
from simt.launch.parameters import declared_parameters, evaluated, parse_parameters, refuse_unknown
from simt.launch.placement import add_tile
from simt.launch.tile_spec import Expected, TileSpec, Tolerance
from simt.results.elements import relative_tolerance
from simt.results.scale import scales_of
from simt.support.arrays import Array, by_value, check_size, dtype_name, dtype_of, is_float, shape_text
from simt.support.errors import SimtError, suggest
from simt.target.addresses import ARRAYS_BASE, DEBUG_BASE, SLOT_BYTES
from simt.toolchain import compiler_version

_ALIGNMENT = 4096  # and at least this much lies between arrays, so that a stray access hits none
_SLOW_REFERENCE_MACS = 10**10
_RESERVED = ("config", "rng", *(parameter.name for parameter in PARAMETERS))

HostFunction = Callable[..., Any]


@dataclass(frozen=True)
class HostSide:
    prepare: HostFunction | None
    reference: HostFunction | None
    macs: HostFunction | None
    tolerance: float | HostFunction | None


class PythonKernel(Kernel):
    debug_parameters = PARAMETERS

    def __init__(self, function: FunctionType, host: HostSide) -> None:
        self._file, self._host = Path(function.__code__.co_filename), host
        self.name = function.__name__
        self.summary = (inspect.getdoc(function) or "").partition("\n")[0]
        self._function = Function.of(function)
        self._place = Place(self._function.file, self._function.node.lineno)
        self.parameters = declared_parameters(function, str(self._place))
        self._parameters = {parameter.name: parameter for parameter in self.parameters}
        self.arrays: dict[str, Declared] = {}
        for name, each in inspect.signature(function).parameters.items():
            if name in _RESERVED:
                raise SimtError(f"the name '{name}' is taken by simt", str(self._place), "choose another")
            if name in self._parameters:
                continue
            each = evaluated(each, function, str(self._place))
            if not isinstance(each.annotation, Declared):
                cure = f'write `{name}: In("f32[n]")`, or Out or InOut; parameters come after a `*`'
                raise SimtError(f"argument '{name}' is not declared as an array", str(self._place), cure)
            each.annotation._check_names(name, self._parameters)
            self.arrays[name] = each.annotation
        self._inputs = {name: each for name, each in self.arrays.items() if isinstance(each, In)}
        outputs = [name for name, each in self.arrays.items() if type(each) is not In]
        refuse_lost_results(self._function.node, self._function.file, outputs)
        self.input_types = {name: each._text for name, each in self._inputs.items()}

    def __call__(self, *arguments: object, **keywords: object) -> None:
        cure = "launch it with simt.run(kernel, inputs=...); a helper needs no decorator"
        raise SimtError(f"{self.name} is a kernel, so it cannot be called", cure=cure)

    def __getitem__(self, grid: object) -> None:
        cure = "loop over `blocks(...)` inside it, and launch it with simt.run(kernel, inputs=...)"
        raise SimtError(f"{self.name} takes no grid", cure=cure)

    def job(self, request: JobRequest) -> Job:
        chosen = parse_parameters([*self.parameters, *PARAMETERS], request.params, self.name)
        debug = {each.name: chosen.pop(each.name, each.default) for each in PARAMETERS}
        options = dump_options(debug)
        refuse_unknown("input", request.inputs, self._inputs, self.name)
        try:
            with blaming(self._file):
                problem = bind(self._inputs, self._parameters, request.inputs, chosen, request.seed)
        except SimtError as error:
            place = str(self._place) if error.place == str(self._file) else error.place
            raise SimtError(error.cause, place, error.cure) from error
        with blaming(self._file):
            on_device = self._prepare(problem, request)
            buffers = list(self._place_arrays(on_device, problem.params))
            absent = {name: None for name, values in on_device.items() if values is None}
            tolerance = self._host.tolerance
            if callable(tolerance):
                tolerance = call_by_name(tolerance, {**problem.params, "config": request.config})
            constants = problem.params | absent
            translation = translate(self._function, buffers, constants, request.config, options, tolerance)
        out = translation.planned
        _refuse_overlap(out, self.arrays)
        if out.dump_names and not 0 <= options.block < max(out.block_count, 1):
            cause = f"dump_block={options.block} is not one of the kernel's blocks"
            raise SimtError(cause, str(self._place), f"give 0 to {max(out.block_count, 1) - 1}")
        job = Job(
            build(translation.cpp.text(for_compiler), f"{self.name}.py", request),
            compiler=compiler_version(request.clang),
            reconverge=request.reconverge or usual_reconverge(request),
            params=problem.params | {name: debug[name] for name in debug if name in request.params},
            inputs={name: values for name, values in problem.inputs.items() if values is not None},
            generated=translation.cpp.text(for_reader),
            intermediate=listing(out),
            notes=[*fallback_notes(out), *one_cluster_notes(out)],
            orders={each.address: each.byte_order for each in out.placements.values() if not each.is_plain},
            build_marked=translation.marked_build(request),
            sources={Path(file).name: "".join(linecache.getlines(file)) for file in translation.cpp.files},
        )
        job.loads = [
            Load(b.address, data.tobytes()) for b in buffers if (data := on_device.get(b.name)) is not None
        ]
        with blaming(self._file):
            known = {**problem.params, "config": request.config, "dump_block": options.block}
            known |= {name: _widened(values) for name, values in problem.inputs.items()}
            if self._host.macs:
                job.useful_macs = int(call_by_name(self._host.macs, known))
                if self._host.reference and job.useful_macs > _SLOW_REFERENCE_MACS:
                    message = "Computing the reference of a large problem (%.0e multiply-accumulates)..."
                    logging.getLogger("simt").warning(message, job.useful_macs)
            self._add_tiles(job, out, options.iterations, known)
        return job

    def _prepare(self, problem: Problem, request: JobRequest) -> dict[str, Array | None]:
        """Let the host side refuse the problem or settle parameters; returns the inputs for the device."""
        inputs = dict(problem.inputs)
        if self._host.prepare:
            known = {**problem.params, **inputs, "config": request.config}
            changes = dict(call_by_name(self._host.prepare, known) or {})
            refuse_unknown("parameter or input", changes, {**self._parameters, **inputs}, self.name)
            problem.params |= {name: value for name, value in changes.items() if name not in inputs}
            for name in inputs.keys() & changes.keys():
                values = changes[name]
                inputs[name] = (
                    None if values is None else as_declared(name, self.arrays[name], problem.params, values)
                )
        return inputs

    def _place_arrays(
        self, inputs: Mapping[str, Array | None], params: Mapping[str, Any]
    ) -> Iterator[Buffer]:
        address = ARRAYS_BASE
        for name, declared in self.arrays.items():
            spec, values = declared._input(name, params), inputs.get(name)
            if name in inputs and values is None:
                continue
            shape = spec.shape(params) if values is None else values.shape
            is_input = isinstance(declared, In) and not isinstance(declared, InOut)
            role, dtype = BufferRole.INPUT if is_input else BufferRole.OUTPUT, DTYPES[dtype_name(spec.dtype)]
            is_finite = (
                is_input and dtype.size == 2 and values is not None and bool(np.isfinite(values).all())
            )
            buffer = Buffer(name, dtype, shape, role, self._place, address, is_finite=is_finite)
            size = math.prod(shape) * dtype.size
            check_size(size, f"array '{name}'", "choose smaller sizes")
            address += (size // _ALIGNMENT + 2) * _ALIGNMENT
            if address > DEBUG_BASE:
                limit = (DEBUG_BASE - ARRAYS_BASE) >> 20
                raise SimtError(f"the arrays take more than {limit} MiB", cure="choose smaller sizes")
            yield buffer

    def _add_tiles(
        self, job: Job, out: KernelIr, iterations: tuple[str, ...], known: Mapping[str, Any]
    ) -> None:
        outputs = [
            buffer
            for buffer in out.buffers
            if buffer.role is BufferRole.OUTPUT and buffer.name in self.arrays
        ]
        expected: dict[str, Any] = {}
        if self._host.reference:
            with np.errstate(all="ignore"):
                result = call_by_name(self._host.reference, known)
            if not isinstance(result, Mapping):
                in_order = result if isinstance(result, tuple) else (result,)
                result = dict(zip((output.name for output in outputs), in_order, strict=False))
            expected = dict(result)

        def add(
            name: str, buffer: Buffer, slot: int, shape: tuple[int, ...], values: Any, shortfall: float = 0.0
        ) -> None:
            freedom = values if isinstance(values, Expected) else Expected(values)
            if values is not None and (values := np.atleast_1d(by_value(values, name)).copy()).shape != shape:
                cause = f"'{name}' is {shape_text(shape)}, but its reference is {shape_text(values.shape)}"
                raise SimtError(cause, str(buffer.place), "make the two agree")
            relative = 0.0 if freedom.is_exact else _tolerance_of(out, buffer.dtype.name)
            absolute = freedom.atol + shortfall * relative_tolerance(relative, buffer.dtype.name)
            tolerance, dtype = Tolerance(relative, absolute), dtype_of(buffer.dtype.name)
            address = buffer.address + slot * SLOT_BYTES
            add_tile(job, TileSpec(name, address, dtype, shape, values, tolerance, freedom.may_be_nan))

        dumps = out.dumps
        names = [*dumps, *(output.name for output in outputs)]
        for name in expected.keys() - {*names, *self.arrays} - out.dump_names:
            if not isinstance(expected[name], list):  # its debug_tile may lie in a loop that never runs
                raise SimtError(f"the reference gives '{name}', which is no tile", cure=suggest(name, names))
        for label in (None, *iterations):
            for name, dump in dumps.items():
                if label in dump.iterations:
                    values, shortfall = expected.get(name), 0.0
                    if label is not None and values is not None:
                        trip = (
                            {"first": 0, "last": len(values) - 1}.get(label)
                            if label.isalpha()
                            else int(label)
                        )
                        if trip is None or not 0 <= trip < len(values):
                            continue
                        values, shortfall = values[trip], _shortfall(values, trip)
                    slot = dump.iterations.index(label)
                    add(
                        f"{name}_{label}" if label else name, dump.buffer, slot, dump.shape, values, shortfall
                    )
        for output in outputs:
            add(output.name, output, 0, output.shape, expected.get(output.name))


def _refuse_overlap(out: KernelIr, arrays: Container[str]) -> None:
    """The terms of sums across blocks take what the arrays leave."""
    in_global = [each for each in out.buffers if each.role in (BufferRole.INPUT, BufferRole.OUTPUT)]
    ends = (each.address + out.placed(each).size for each in in_global if each.name in arrays)
    end = max(ends, default=ARRAYS_BASE)
    for each in in_global:
        if each.name not in arrays and each.address < end:
            cause = f"the arrays and this sum's terms take more than {(DEBUG_BASE - ARRAYS_BASE) >> 20} MiB"
            raise SimtError(cause, str(each.place), "use fewer blocks, or smaller sizes")


def _tolerance_of(kernel: KernelIr, dtype: str) -> float | None:
    """None is the type's own, which does not allow for the rounding of fp16 tensor cores."""
    if dtype == "f32" and kernel.tolerance is not None:
        return kernel.tolerance
    return FP16_TOLERANCE if dtype in ("f32", "f16") and rounds_to_fp16(kernel) else None


def _shortfall(trips: Any, trip: int) -> float:
    """How far a trip's magnitude is below the tile's usual one: P all but vanishes beside a huge logit."""
    arrays = (np.asarray(by_value(each, "a reference"), np.float64) for each in trips if each is not None)
    largest = [float(scales_of(np.append(each[np.isfinite(each)], 0.0))[-1]) for each in arrays]
    return max(0.0, min(1.0, max(largest)) - largest[trip]) if len(largest) == len(trips) else 0.0


def _widened(values: Array | None) -> Array | None:
    if values is None:
        return None
    return values.astype(np.float64) if is_float(values.dtype) else values.copy()


def kernel(
    function: Callable[..., None] | None = None,
    /,
    *,
    prepare: HostFunction | None = None,
    reference: HostFunction | None = None,
    macs: HostFunction | None = None,
    tolerance: float | HostFunction | None = None,
) -> Any:
    """Make a kernel of a function `f(ARRAYS..., *, PARAMETERS...)`, for `simt.run` and `simt run`.

    The three host functions take what they name of the inputs, the parameters and `config`. `prepare` may
    refuse the problem, and returns any parameters and inputs that it replaces. `reference` returns what the
    outputs and debug tiles should hold, and `macs` the multiply-accumulates that the problem needs.
    """

    def decorate(function: Callable[..., None]) -> PythonKernel:
        if not isinstance(function, FunctionType):
            raise SimtError(f"{function!r} cannot be a kernel", cure="decorate a function written with `def`")
        return PythonKernel(function, HostSide(prepare, reference, macs, tolerance))

    return decorate if function is None else decorate(function)
