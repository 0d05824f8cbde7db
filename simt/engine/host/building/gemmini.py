"""Builds each cluster's Gemmini units from the config."""

import numpy as np

from simt.engine.host.building.memory_parts import build_port
from simt.engine.native.layout import U32, Arena, as_numpy
from simt.engine.state import mx
from simt.engine.state.codes import NEVER
from simt.engine.state.gemmini import (
    INBOX_RING,
    LOOP_SLOTS,
    QUEUE_RING,
    REQUEST_BYTES,
    RESULT_RING,
    STATION_RING,
    Command,
    Complaint,
    Gemmini,
    GemminiOp,
    Gemminis,
    ResultRow,
)
from simt.engine.state.gemmini_codes import PROBLEM_COUNT, Controller
from simt.engine.state.machine import Machine
from simt.engine.state.memory import VECTOR_LANES
from simt.target.addresses import GEMMINI_OFFSET
from simt.target.config import Config
from simt.target.formats import BF16, MX_FORMATS
from simt.target.gemmini import GemminiSpec
from simt.target.isa.choices import CsrRole

_CSR = 0xACC
_LOCAL_FLAGS = 0b111 << 29
_PORT_QUEUE = 2
_PORT_CYCLES = 2  # a queue on the way to the bus, and one on the way back
_SCALE_CYCLES = {1: 0, 2: 1, 4: 4}  # by the bytes of an element
_MX = GemminiSpec(1, mx.DIM, mx.DIM, MX_FORMATS[0], BF16, BF16, mx.ACCUMULATOR_VALUES)
_MX_REQUESTS, _MX_REQUEST_BYTES = 16, 32
_MX_CISC_BLOCKS = 8


def build_gemminis(arena: Arena, machine: Machine, config: Config, spec: GemminiSpec) -> None:
    is_mx = config["isa"] == "muon"
    if is_mx:
        spec = _MX
    elif spec.units:
        machine.rules.csr_roles[_CSR] = CsrRole.GEMMINI
    machine.gemmini_count = spec.units
    machine.gemmini_offset = mx.REGISTERS if is_mx else machine.shared_bytes + GEMMINI_OFFSET
    machine.gemmini_complaints = arena.array(Complaint, PROBLEM_COUNT)
    for cluster in range(machine.cluster_count):
        gemminis = machine.clusters[cluster].gemminis
        gemminis.wake_at[0] = NEVER
        gemminis.units = arena.array(Gemmini, max(machine.gemmini_count, 1))
        for index in range(machine.gemmini_count):
            unit = gemminis.units[index]
            unit.index, unit.cluster = index, cluster
            _set_shape(unit, config, spec)
            _add_memories(arena, unit)
            if is_mx:
                _make_mx(arena, machine, unit, config)
            _add_queues(arena, unit, gemminis)


def _set_shape(unit: Gemmini, config: Config, spec: GemminiSpec) -> None:
    unit.dim = dim = spec.second_dim if unit.index else spec.dim
    unit.stride = max(dim, VECTOR_LANES)
    unit.element_bytes = spec.element.size
    unit.accumulator_bytes = spec.accumulator.size
    unit.has_half_sums = spec.partial_sum.dtype == "f16"
    unit.row_bytes = dim * unit.element_bytes
    unit.scratchpad_rows = config["smem.size_kib"] * 1024 // unit.row_bytes
    unit.accumulator_rows = spec.sums // dim
    row_bits = (max(unit.scratchpad_rows, unit.accumulator_rows) - 1).bit_length()
    unit.nowhere_bits = _LOCAL_FLAGS | (2 << row_bits) - 1
    unit.request_blocks = max(1, REQUEST_BYTES // unit.row_bytes)
    unit.scale_cycles = _SCALE_CYCLES[unit.element_bytes]
    unit.loader.requests.count = unit.storer.requests.count = config["gemmini.dma_requests"]
    unit.loader.commands.count = config["gemmini.dma_requests"] // dim + 1
    unit.busy_at = -NEVER
    unit.generation = config["gemmini.cisc_generation"]
    unit.tile_i, unit.tile_j, unit.tile_k = (-(-config[f"gemmini.tile_{axis}"] // dim) for axis in "mnk")
    for slot in range(LOOP_SLOTS):
        unit.loops[slot].a_start = slot * unit.scratchpad_rows // 2
        unit.loops[slot].b_end = (slot + 1) * unit.scratchpad_rows // 2


def _make_mx(arena: Arena, machine: Machine, unit: Gemmini, config: Config) -> None:
    """No gemmini key applies to it."""
    unit.is_mx, unit.generation = True, 3
    unit.request_blocks = _MX_REQUEST_BYTES // unit.row_bytes
    unit.loader.requests.count = unit.storer.requests.count = _MX_REQUESTS
    unit.tile_i = unit.tile_j = unit.tile_k = _MX_CISC_BLOCKS
    unit.loader.commands.count = _MX_REQUESTS // mx.DIM + 1
    unit.mx = arena.new(mx.Mx)
    unit.mx.values = arena.array(U32, len(MX_FORMATS) * mx.CODES)
    values = as_numpy(unit.mx.values, np.float32, len(MX_FORMATS) * mx.CODES).reshape(-1, mx.CODES)
    for row, format in zip(values, MX_FORMATS, strict=True):
        row[: 1 << format.bits] = [format.value(code) for code in range(1 << format.bits)]
    machine.smem.is_round_robin = config["smem.arbiter"] == "round-robin"
    machine.smem.cycles = config["smem.latency_cycles"]
    machine.smem.bank_shift = (machine.shared_bytes // mx.BANKS - 1).bit_length()


def _add_memories(arena: Arena, unit: Gemmini) -> None:
    unit.accumulator = arena.array(U32, unit.accumulator_rows * unit.stride)
    for block in ("weights", "idle_weights", "inputs", "biases"):
        setattr(unit, block, arena.array(U32, unit.dim * unit.stride))


def _add_queues(arena: Arena, unit: Gemmini, gemminis: Gemminis) -> None:
    for queue, size in ((unit.inbox, INBOX_RING), (unit.queue, QUEUE_RING), (unit.unrolled, QUEUE_RING)):
        queue.commands = arena.array(Command, size)
        queue.mask = size - 1
    for controller in Controller:
        unit.stations[controller].operations = arena.array(GemminiOp, STATION_RING)
    unit.passes.results = arena.array(ResultRow, RESULT_RING)
    build_port(arena, unit.port, gemminis.wake_at, (2 + REQUEST_BYTES // 4) * unit.loader.requests.count)
    unit.port.depth = _PORT_QUEUE
    unit.port.is_dma = True
    unit.port.extra_cycles = _PORT_CYCLES
