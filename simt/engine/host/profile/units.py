"""Which unit each site's instruction takes, and for how many cycles it keeps others out."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simt.engine.native.layout import as_numpy
from simt.engine.state.codes import Cause
from simt.engine.state.machine import Machine
from simt.engine.state.muon.pipeline import FORMATS, Pipe
from simt.engine.state.wgmma import STEPS as WGMMA_STEPS
from simt.target.isa.micro_op import Variant
from simt.target.isa.ops import KIND_COUNT, ExecUnit, Kind, OpGroup

_SFU_PACKET_CYCLES = 2
_DIVISIONS = (Kind.FLOAT_DIVIDE, Kind.FLOAT_ROOT)


class Units(NamedTuple):
    names: list[str]
    of_sites: NDArray[Any]
    cycles: NDArray[Any]


def vortex_units(
    machine: Machine, sites: NDArray[Any], micro_ops: NDArray[Any], is_join: NDArray[Any]
) -> Units:
    """A micro-op takes its unit for one cycle, with these exceptions."""
    units = np.where(is_join, np.uint8(ExecUnit.SFU), micro_ops["unit"])
    timing, executions = machine.vortex, sites["executions"]
    kinds = micro_ops["kind"]
    extra_passes = as_numpy(timing.extra_passes, np.uint8, 2 * KIND_COUNT).reshape(2, -1)
    passes = executions + executions * extra_passes[(micro_ops["variant"] == Variant.BF16) * 1, kinds]
    packets = np.maximum(executions, -(-sites["lanes"] // machine.sfu_lanes))
    cycles = np.select(
        [
            units == ExecUnit.SFU,
            kinds == Kind.WGMMA,
            kinds == Kind.WGMMA_WAIT,
            np.isin(kinds, _DIVISIONS),
            units == ExecUnit.FPU,
        ],
        [
            _SFU_PACKET_CYCLES * packets,
            WGMMA_STEPS * executions,
            0,
            timing.divide_interval * passes,
            passes,
        ],
        sites["cycles"][:, Cause.ISSUE],
    )
    return Units([unit.name.lower() for unit in ExecUnit], units, cycles)


def muon_units(
    machine: Machine, sites: NDArray[Any], micro_ops: NDArray[Any], is_join: NDArray[Any]
) -> Units:
    """The divider's time is that for ordinary operands. A join takes no unit."""
    timing, core, kinds = machine.muon, machine.cores[0].muon, micro_ops["kind"]
    pipes = as_numpy(timing.pipes, np.uint8, KIND_COUNT)[kinds]
    stages = as_numpy(timing.stages, np.uint8, KIND_COUNT)[kinds].astype(np.int64)
    is_fp32 = (micro_ops["variant"] != Variant.BF16) | (kinds == Kind.FLOAT_CONVERT)
    fpu, divider, exponential = (
        as_numpy(unit.pieces, np.int64, FORMATS)[is_fp32 * 1]
        for unit in (core.fpu, core.divider, core.exponential)
    )
    each = np.select(
        [
            is_join | (kinds == Kind.JOIN),
            pipes == Pipe.FPU,
            pipes == Pipe.DIVIDER,
            pipes == Pipe.EXPONENTIAL,
            pipes == Pipe.MULTIPLIER,
        ],
        [
            0,
            fpu,
            divider * np.where(is_fp32, stages, (stages + 1) // 2),
            exponential,
            timing.multiply_cycles + np.isin(micro_ops["op"], list(OpGroup.DIVIDE.ops)),
        ],
        1,
    )
    return Units([pipe.name.lower() for pipe in Pipe], pipes, each * sites["cycles"][:, Cause.ISSUE])
