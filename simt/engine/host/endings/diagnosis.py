"""Puts into words why a run ended badly."""

from collections import defaultdict
from collections.abc import Callable

from simt.engine.host.endings.gemmini import describe_problem
from simt.engine.host.observer import Parts
from simt.engine.host.places import describe_moment, describe_numbers, describe_pc, set_bits
from simt.engine.state.codes import Stop
from simt.engine.state.gemmini_codes import Misuse
from simt.engine.state.machine import Core, Warp
from simt.engine.state.memory import REGISTER_NAMES
from simt.support.errors import explain
from simt.target.addresses import SHARED_BASE
from simt.target.isa import Op
from simt.target.isa.choices import BarrierCount, SplitRule

_LISTED_GROUPS = 12
_RA, _SP, _T2 = 1, 2, 7
_ASSERT = "__simt_assert_failed"
_SDK_SYMBOL = "__simt_console"

# The cause and the cure of each fault.
FAULTS = {
    Stop.EBREAK: (
        "the program stopped itself with ebreak",
        "this is how a failed assert, a trap or a call that needs a heap ends: see the program's output",
    ),
    Stop.ILLEGAL_INSTRUCTION: (
        "illegal instruction {word:#010x}",
        "{illegal_cure}",
    ),
    Stop.MISALIGNED_ACCESS: (
        "misaligned access to {detail:#010x}",
        "the hardware needs each address to be a multiple of the access's size",
    ),
    Stop.MISALIGNED_JUMP: (
        "jump to the misaligned address {detail:#010x}",
        "check the function pointer or return address; a stack overflow can overwrite either",
    ),
    Stop.UNMAPPED_SHARED: (
        "access to {detail:#010x}, past the end of shared memory at {shared_end:#010x}",
        "check the index, use smaller tiles, or raise smem.size_kib",
    ),
    Stop.UNMAPPED_IN_SHARED_SPACE: (
        "access to the shared address {detail:#x}, past the end of shared memory at {shared_bytes:#x}",
        "check the index, and that this is not a global pointer; or use smaller tiles",
    ),
    Stop.GLOBAL_IN_WINDOW: (
        "global access to {detail:#010x}, where there is no memory",
        "shared memory is a space of its own on this core: use a .shared access, with an address from 0",
    ),
    Stop.MATRIX_UNIT: (
        "the MX matrix unit cannot take this access to the shared address {detail:#x}",
        "use whole words, at one address for all lanes; docs/reference/matrix-units.md lists the addresses",
    ),
    Stop.OUT_OF_REGISTERS: (
        "the core has run out of physical registers: its warps have written {detail} ({register_use})",
        "run fewer warps, or build with fewer registers for each; one that was written is never freed",
    ),
    Stop.UNKNOWN_CSR: (
        "CSR {detail:#05x} does not exist on this machine",
        "use one that does (see docs/reference/machine.md or muon.md beside it); the cycle counter is mcycle",
    ),
    Stop.READ_ONLY_CSR: ("write to the read-only CSR {detail:#05x}", "remove the write"),
    Stop.BAD_ROUNDING_MODE: ("frm holds the reserved rounding mode {detail}", "write 0 to 4 to frm"),
    Stop.STACK_OVERFLOW: (
        "the divergence stack overflowed: it holds {split_limit} nested splits",
        "give every split its join, or nest fewer",
    ),
    Stop.STACK_UNDERFLOW: (
        "the divergence stack underflowed: this join has no split",
        "{join_cure}",
    ),
    Stop.SPAWN_OF_ACTIVE_WARP: (
        "wspawn would restart warp {detail}, which is still running",
        "wait until the active-warp mask (CSR 0xcc3) shows that it has ended",
    ),
    Stop.UNRESOLVED_DIVERGENCE: (
        "lanes disagree here, and an indirect jump hides where they meet again",
        "put a split and a join round this, or move it into a function that every lane returns from; "
        "if the source has no such jump, look for a stack overflow with --sanitize",
    ),
    Stop.DIVERGENT_BARRIER: (
        "a barrier is reached by only some lanes, which parted at {detail_place}",
        "move the barrier out of that branch; with clang, use -fconvergent-functions",
    ),
    Stop.TENSOR_LANES: (
        "the tensor instruction needs warps of 8 or 32 lanes, and this machine has {lanes}",
        "set lanes to 8 or 32, or use a kernel without tensor cores",
    ),
    Stop.WGMMA_LANES: (
        "wgmma needs a warp of 8 lanes with lane 0 on, and this one has {lanes} and the mask {detail:#x}",
        "set lanes to 8, and issue it outside divergent code",
    ),
    Stop.WGMMA_OPERAND: (
        "wgmma cannot read an operand at {detail:#010x}",
        "give a multiple of 32 whose 1,024 bytes lie in shared memory, which ends at {shared_end:#010x}",
    ),
    Stop.OUT_OF_MEMORY: (
        "this computer has no memory left for a store to {detail:#010x}",
        "look for a runaway pointer, or use a smaller problem",
    ),
}
_JOIN_CURES = {
    SplitRule.TOKEN: "pass join the value that its split returned, once",
    SplitRule.ALWAYS: "give each split one join, and do not jump into the code between them",
}
_BARRIER_CURES = {
    BarrierCount.EACH_CORE: (
        "every core of the cluster must reach a barrier, each with as many warps as its count"
    ),
    BarrierCount.CLUSTER: (
        "a barrier's count is of warps in the whole cluster, and a warp that has ended never arrives"
    ),
}
_UNIMP = 0xC0001073  # a write to a read-only CSR, which compilers use as a trap
_TRAP = (
    "the program reached a trap (unimp)",
    "the compiler puts one at __builtin_trap() and on paths that must not be taken: see why this one was",
)
_JUMP_INTO_WINDOW = (
    "jump into shared memory, which instruction fetch cannot reach",
    "keep code in global memory, and look for a wild jump",
)


class Diagnosis:
    def __init__(self, parts: Parts) -> None:
        self._machine = machine = parts.machine
        self._program, self._decoder, self._rules = parts.program, parts.decoder, parts.rules
        self._cores = [machine.cores[index] for index in range(machine.core_count)]

    def stop_place(self) -> str:
        stop = self._machine.stop
        cycle = None if self._machine.is_functional else stop.cycle
        instruction = self._decoder.isa.disassemble(self._decoder.word_at(stop.pc), stop.pc)
        pc = stop.pc
        if call := self.call_of_abort():
            pc, instruction = call
        moment = describe_moment(self._program, cycle, stop.core, stop.warp, pc, stop.lane)
        count = f"instruction {self._cores[stop.core].instructions:,}, " if cycle is None else ""
        return f"{count}{moment}: {instruction}"

    def call_of_abort(self) -> tuple[int, str] | None:
        """Where the program called the runtime's function that has stopped it, and what that call was."""
        machine, symbols = self._machine, self._program.symbols
        if machine.stop.reason not in (Stop.EBREAK, Stop.FAILING_VERDICT):
            return None
        warp = self._cores[machine.stop.core].warps[machine.stop.warp]
        step = machine.instruction_bytes

        def is_in(name: str, pc: int) -> bool:
            return name in symbols and 0 <= pc - symbols[name].address < symbols[name].size

        if not is_in("abort", machine.stop.pc) or _SDK_SYMBOL not in symbols:
            return None
        # tohost has cleared the mask, but Muon's abort leaves an address of its own in its lanes' t2.
        marked = (n for n in range(machine.lanes) if is_in("abort", warp.registers[_T2 * machine.stride + n]))
        lane = min(set_bits(warp.mask) or marked, default=0)
        call = warp.registers[_RA * machine.stride + lane] - step
        if not is_in(_ASSERT, call):
            jump = self._decoder.micro_op_at(call)
            is_assert = jump["op"] == Op.JAL and is_in(_ASSERT, (call + int(jump["imm"])) % (1 << 32))
            return call, "a failed assert" if is_assert else "a call of abort"
        for pc in range(symbols[_ASSERT].address, call, step):
            saving = self._decoder.micro_op_at(pc)
            if (saving["op"], saving["rs1"], saving["rs2"]) == (Op.SW, _SP, _RA):
                place = warp.registers[_SP * machine.stride + lane] + int(saving["imm"])
                return self._decoder.word_at(place % (1 << 32) & -step) - step, "a failed assert"
        return None

    def fault(self) -> str:
        machine = self._machine
        if machine.stop.reason == Stop.GEMMINI:
            cause, cure = describe_problem(machine, Misuse(machine.stop.detail))
            return explain(cause, self.stop_place(), cure)
        cause, cure = FAULTS[Stop(machine.stop.reason)]
        if 0 <= machine.stop.pc - SHARED_BASE < machine.window_bytes:
            cause, cure = _JUMP_INTO_WINDOW
        elif self._decoder.word_at(machine.stop.pc) == _UNIMP:
            cause, cure = _TRAP
        values = {
            "detail": machine.stop.detail,
            "detail_place": describe_pc(self._program, machine.stop.detail),
            "word": self._decoder.word_at(machine.stop.pc),
            "shared_end": SHARED_BASE + machine.shared_bytes,
            "shared_bytes": machine.shared_bytes,
            "illegal_cure": self._rules.illegal_cure,
            "join_cure": _JOIN_CURES[self._rules.split],
            "register_use": self._register_use(self._cores[machine.stop.core]),
            "split_limit": machine.split_limit,
            "lanes": machine.lanes,
        }
        return explain(cause.format(**values), self.stop_place(), cure.format(**values))

    def _register_use(self, core: Core) -> str:
        alike = defaultdict(list)
        for index in range(self._machine.warp_count):
            if taken := sum(core.warps[index].has_register[number] for number in range(REGISTER_NAMES)):
                alike[taken].append(index)
        return "; ".join(f"{taken} by {describe_numbers('warp', warps)}" for taken, warps in alike.items())

    def deadlock(self) -> str:
        if any(core.active & ~core.parked for core in self._cores):
            return explain(
                "the timing model has stalled, which is a bug in simt" + self._list_warps(self._doing),
                self._now(),
                "report it with the config; --functional does not use the timing model",
            )
        return explain(
            "deadlock: every warp that is left waits at a barrier" + self._list_warps(self._waiting),
            self._now(),
            _BARRIER_CURES[self._rules.barrier_count],
        )

    def timeout(self, limit: int) -> str:
        unit = "instructions on one core" if self._machine.is_functional else "cycles"
        return explain(
            f"the run reached its limit of {limit:,} {unit}" + self._list_warps(self._doing),
            self._now(),
            "check those loops' exit conditions, or raise --max-cycles",
        )

    def cycle_stop(self) -> str:
        return f"at {self._now()}, as asked"

    def interruption(self) -> str:
        return explain("interrupted" + self._list_warps(self._doing), self._now(), "")

    def _now(self) -> str:
        machine = self._machine
        return (
            f"instruction {machine.cycle:,} of the busiest core"
            if machine.is_functional
            else f"cycle {machine.cycle:,}"
        )

    def _list_warps(self, describe: Callable[[Core, Warp], str]) -> str:
        """A line for each group of warps that are doing the same thing."""
        groups: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
        for core in self._cores:
            alike = defaultdict(list)
            for index in set_bits(core.active):
                alike[describe(core, core.warps[index])].append(index)
            for text, warps in alike.items():
                groups[describe_numbers("warp", warps), text].append(core.index)
        lines = [
            f"{describe_numbers('core', cores)}, {warps}: {text}" for (warps, text), cores in groups.items()
        ]
        if len(lines) > _LISTED_GROUPS:
            lines[_LISTED_GROUPS:] = [f"and {len(lines) - _LISTED_GROUPS} more groups of warps"]
        return "".join(f"\n    {line}" for line in lines)

    def _doing(self, core: Core, warp: Warp) -> str:
        if core.parked >> warp.index & 1:
            return self._waiting(core, warp)
        if not warp.loop_end:
            return f"at {describe_pc(self._program, warp.pc)}"
        verb = "in" if warp.loop_start <= warp.pc <= warp.loop_end else "last in"
        return f"{verb} the loop from {describe_pc(self._program, warp.loop_start)} to {warp.loop_end:#010x}"

    def _waiting(self, core: Core, warp: Warp) -> str:
        place = describe_pc(self._program, warp.pc - self._machine.instruction_bytes)
        return f"at barrier {warp.barrier}, {place}, {self._tally(core, warp)}"

    def _tally(self, core: Core, warp: Warp) -> str:
        """Who has yet to reach the warp's barrier."""
        cluster = [other for other in self._cores if other.cluster == core.cluster]
        if self._rules.barrier_count is BarrierCount.CLUSTER:
            arrived = sum(other.barriers[warp.barrier].bit_count() for other in cluster)
            return f"where {arrived} of {warp.barrier_count} warps have arrived"
        reported = self._machine.clusters[core.cluster].reported[warp.barrier]
        missing = [other.index for other in cluster if not reported >> other.index_in_cluster & 1]
        if core.index in missing:
            arrived = core.barriers[warp.barrier].bit_count()
            stopped = set_bits(~core.active & (1 << self._machine.warp_count) - 1)
            remark = f" ({describe_numbers('warp', stopped)} not running)" if stopped else ""
            return f"where {arrived} of this core's {warp.barrier_count} warps have arrived{remark}"
        ended = [index for index in missing if not self._cores[index].active]
        remark = f" ({describe_numbers('core', ended)} ended)" if ended else ""
        return f"waiting for {describe_numbers('core', missing)}{remark}"
