"""Sends a warp to another PC, though the engine may already hold its next instructions.

Those still go down the pipeline, but are made harmless first.
"""

from typing import Any, NamedTuple

from simt.engine.host.observer import Parts
from simt.engine.native.layout import as_numpy
from simt.engine.state.machine import Core, Warp
from simt.engine.state.memory import MicroOp
from simt.support.errors import SimtError
from simt.target.isa import MICRO_OP, Op
from simt.target.isa.micro_op import Variant
from simt.target.isa.ops import ACCESS_KINDS, HOLDING_KINDS, SFU_KINDS, ExecUnit, Kind

_AWAITED_KINDS = frozenset({Kind.BARRIER, Kind.WGMMA})  # the pipeline waits for what they do


class Destination(NamedTuple):
    pc: int
    mask: int


def _record(micro_op: MicroOp) -> Any:
    return as_numpy(micro_op, MICRO_OP, 1)[0]


def _make_idle(micro_op: Any, kind: Kind) -> None:
    for name in ("rd", "rs1", "rs2", "rs3", "variant"):
        micro_op[name] = 0
    micro_op["op"], micro_op["kind"], micro_op["unit"] = Op.NOP, kind, ExecUnit.ALU


class Detours:
    def __init__(self, parts: Parts) -> None:
        self._machine, self._decoder = parts.machine, parts.decoder
        self.targets: dict[int, Destination] = {}  # by the number of each warp that is not there yet
        self._left: dict[int, int] = {}  # instructions that it has yet to drop
        self.dropping: tuple[Any, Any] | None = None  # from `before` to `after`: a micro-op, and what it was

    def begin(self, number: int, warp: Warp, target: Destination) -> None:
        if target.pc % self._machine.instruction_bytes:
            raise SimtError(f"{target.pc:#x} is not the address of an instruction")
        is_awaited = self._decoder.micro_op_at(warp.pc)["kind"] in _AWAITED_KINDS
        if is_awaited and not self._machine.is_functional and number not in self._left:
            raise SimtError("a timed run cannot skip a barrier or wgmma that is under way, so stepi first")
        self.targets[number] = target
        self._left.pop(number, None)

    def before(self, number: int, core: Core, warp: Warp) -> None:
        """The warp is about to execute an instruction that it must drop."""
        if number not in self._left:
            self._left[number] = 1 + self._empty_buffer(core, warp, self.targets[number].pc)
        micro_op = self._executing(core, warp)
        self.dropping = micro_op, micro_op.copy()
        if micro_op["kind"] in ACCESS_KINDS and not self._machine.is_functional:  # the LSU needs addresses
            address = 0 if micro_op["variant"] == Variant.SHARED_SPACE else warp.pc
            micro_op["op"], micro_op["kind"], micro_op["rd"], micro_op["rs1"] = Op.LW, Kind.LOAD, 0, 0
            micro_op["imm"] = (address ^ 2**31) - 2**31
        else:
            _make_idle(micro_op, Kind.INTEGER)

    def after(self, number: int, warp: Warp) -> None:
        assert self.dropping
        (micro_op, original), self.dropping = self.dropping, None
        for name in original.dtype.names:
            micro_op[name] = original[name]
        warp.pc, warp.mask = self.targets[number]
        self._left[number] -= 1
        if not self._left[number]:
            del self._left[number], self.targets[number]

    def _executing(self, core: Core, warp: Warp) -> Any:
        """A pipeline executes its own copy of a micro-op."""
        decoded = self._decoder.micro_op_at(warp.pc)
        if self._machine.is_functional:
            return decoded
        if self._machine.is_muon:
            is_in_sfu = decoded["kind"] in SFU_KINDS - {Kind.JOIN}
            number = warp.muon.held_by if is_in_sfu else core.muon.free[core.muon.free_count]
            return _record(core.muon.instructions[number].micro_op)
        is_in_sfu = core.vortex.sfu.warp == warp.index
        return self._buffered(core, warp, core.vortex.warps[warp.index].issued - is_in_sfu)

    def _buffered(self, core: Core, warp: Warp, serial: int) -> Any:
        own = core.vortex.warps[warp.index]
        return _record(own.buffer[(serial - own.buffer_origin) & self._machine.vortex.buffer_mask].micro_op)

    def _empty_buffer(self, core: Core, warp: Warp, pc: int) -> int:
        """Has Vortex fetch from `pc`. Returns how many instructions it had fetched behind the next."""
        if self._machine.is_functional or self._machine.is_muon:
            return 0
        own = core.vortex.warps[warp.index]
        own.fetch_pc, behind = pc, range(own.issued + 1, own.fetched)
        for serial in behind:
            micro_op = self._buffered(core, warp, serial)
            _make_idle(micro_op, Kind.BRANCH if micro_op["kind"] in HOLDING_KINDS else Kind.INTEGER)
        return len(behind)
