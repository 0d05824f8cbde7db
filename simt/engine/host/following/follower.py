"""Takes one warp along its instructions in the trace."""

from collections import deque
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from simt.engine.host.following.differences import Mismatch, TraceDifference
from simt.engine.host.following.drift import Drift
from simt.engine.host.following.flags import Flag, Flags
from simt.engine.host.following.script import Script
from simt.engine.host.following.steps import Decoded, Steps, Timed
from simt.engine.host.following.values import WarpValues, lanes_in
from simt.engine.host.observer import Parts
from simt.engine.state.gemmini_codes import Register
from simt.results.rtl.trace import Executed, Lanes, RtlTrace, loaded_value
from simt.results.rtl.virgo_log import REPEATS_COUNTED
from simt.target.addresses import GEMMINI_BYTES, SHARED_BASE
from simt.target.isa.ops import ExecUnit, Kind, Op

_INSTRUCTIONS_SHOWN = 8
# How often warps may poll in vain while nothing else happens. A matrix unit works on unseen.
_PATIENCE = {Timed.FLAG: 20_000, Timed.WARPS_LEFT: 20_000, Timed.WORK_LEFT: 1_000_000}


@dataclass
class Pursuit:
    """What the warps share."""

    parts: Parts
    trace: RtlTrace
    steps: Steps
    flags: Flags
    drift: Drift | None
    unknown_words: set[int] = field(default_factory=set)
    last: dict[int, Executed] = field(default_factory=dict)  # of each core, in the trace
    first: TraceDifference | None = None  # by the trace's time
    first_missing_store: TraceDifference | None = None  # counts only if the trace turns out to be whole
    agreed: int = 0
    agreed_until: int = 0  # a cycle of the trace
    in_part: int = 0  # instructions of which the trace lacks a line
    taken: int = 0  # results that depend on time
    own: int = 0  # instructions that no trace has: Muon's joins, and further trips of polling loops
    unfollowed: int = 0
    vain_polls: dict[Timed, int] = field(default_factory=dict)

    def report(self, difference: TraceDifference) -> None:
        if self.first is None or difference.moment < self.first.moment:
            self.first = difference


class _Checkpoint(NamedTuple):
    pc: int
    mask: int
    split_count: int
    call_depth: int
    registers: bytes


class Follower:
    def __init__(self, pursuit: Pursuit, number: int, script: Script) -> None:
        machine = pursuit.parts.machine
        self._pursuit, self._number, self.script = pursuit, number, script
        self.core = machine.cores[number // machine.warp_count]
        self.warp = self.core.warps[number % machine.warp_count]
        self._values = WarpValues(pursuit.parts, self.core, self.warp, pursuit.unknown_words)
        self.is_dropped = False
        self.has_outrun = False  # it has run an instruction after the trace's last
        self.gap: TraceDifference | None = None  # counts unless the trace ends before it could be issued
        self.seen: dict[Flag, int] = {}  # how far into each flag's history the warp must have seen
        first = None if self.core.index in pursuit.trace.whole_cores else script.at(0)
        self.passes_to_skip = None if first is None else first.passes  # where the trace starts late
        self._serial = -1
        self._before: deque[tuple[int, int]] = deque(maxlen=_INSTRUCTIONS_SHOWN)
        self._step: Decoded
        self._executed: Executed | None = None
        self._mask = self._unknown = 0
        self._addresses: dict[int, int] = {}
        self._flags_stored: list[Flag] = []
        self._timed: Timed | None = None
        self._checkpoint: _Checkpoint | None = None
        self._is_retrying = False

    def difference(self, mismatch: Mismatch, executed: Executed, pc: int) -> TraceDifference:
        return TraceDifference(mismatch, executed, self.core.index, pc, tuple(self._before))

    def _drop(self, difference: TraceDifference | None) -> None:
        if difference:
            self._pursuit.report(self.gap or difference)
        self.is_dropped, self._executed = True, None

    def before(self) -> Decoded:
        pursuit = self._pursuit
        self._step = step = pursuit.steps[self.warp.pc]
        self._serial += 1
        self._mask, self._executed, self._unknown = self.warp.mask, None, 0
        if self._is_retrying or (step.op == Op.JOIN and pursuit.trace.is_muon):
            pursuit.own += 1
            return step
        if executed := self._next(step):
            self._executed = executed
            try:
                self._check_before(step, executed)
            except Mismatch as mismatch:
                self._drop(self.difference(mismatch, executed, step.pc))
        else:
            pursuit.unfollowed += 1
        if step.is_store:
            self._watch_store(step)
        return step

    def _next(self, step: Decoded) -> Executed | None:
        if self.is_dropped:
            return None
        if (oldest := self.script.at(0)) is None:
            if self.core.index in self._pursuit.trace.whole_cores:
                mismatch = Mismatch(
                    "pc", "the warp's path", f"an instruction at {step.pc:#010x}", "no further one"
                )
                end = replace(
                    self.script.last or self._pursuit.last[self.core.index],
                    warp=self.warp.index,
                    mask=self._mask,
                )
                self._drop(self.difference(mismatch, end, step.pc))
            self.has_outrun = True
            return None
        if self.passes_to_skip is not None and not self._has_reached(step, oldest):
            return None
        if (first := self._pursuit.first) and (oldest.cycle, oldest.position) >= first.moment:
            self._drop(None)
        elif executed := self.script.take(step):
            return executed
        else:
            mismatch = Mismatch("pc", "the PC", f"{step.pc:#010x}", f"{oldest.pc:#010x}")
            difference = self.difference(mismatch, replace(oldest, mask=self._mask), step.pc)
            if self.script.may_end_before(step):
                self.gap = self.gap or difference
            else:
                self._drop(difference)
        return None

    def _has_reached(self, step: Decoded, start: Executed) -> bool:
        """Whether this is the pass at which a trace starts that lacks its beginning."""
        if step.pc != start.pc or self.passes_to_skip is None:
            return False
        self.passes_to_skip -= 1
        if self.passes_to_skip % REPEATS_COUNTED != REPEATS_COUNTED - 1:
            return False
        try:
            self._values.check_operands(step, start)
        except Mismatch:
            return False
        self.passes_to_skip = None
        return True

    def _check_before(self, step: Decoded, executed: Executed) -> None:
        pursuit, values, warp = self._pursuit, self._values, self.warp
        if executed.word not in (None, step.word):
            raise Mismatch("instruction", "the instruction", f"{step.word:#010x}", f"{executed.word:#010x}")
        for pc, mask in (executed.pc, executed.mask), executed.restated or (step.pc, self._mask):
            if pc != step.pc:
                raise Mismatch("pc", "the PC", f"{step.pc:#010x}", f"{pc:#010x}")
            if mask != self._mask:
                raise Mismatch("mask", "the mask", self._mask_text(self._mask), self._mask_text(mask))
        self._unknown = values.check_operands(step, executed)
        self._timed = step.timed
        if step.size:
            self._addresses = addresses = values.addresses(step, self._mask)
            missing = values.check_accesses(step, executed, addresses, self._unknown)
            if step.is_store and missing:
                mismatch = values.missing_store(step, addresses, lanes_in(missing)[0])
                if executed.accesses and not (pursuit.trace.is_muon or pursuit.trace.damaged):
                    raise mismatch  # one line has all the lanes, so no cut explains it
                pursuit.first_missing_store = pursuit.first_missing_store or self.difference(
                    mismatch, executed, step.pc
                )
            if not step.is_store and self._is_device(address := max(addresses.values(), default=0)):
                is_work = address % GEMMINI_BYTES in (Register.BUSY, Register.RUNNING_LOOPS)
                self._timed = Timed.WORK_LEFT if is_work else Timed.COUNTER
        if self._timed in _PATIENCE:
            registers = values.words.tobytes()
            self._checkpoint = _Checkpoint(step.pc, self._mask, warp.split_count, warp.call_depth, registers)

    def _mask_text(self, mask: int) -> str:
        return f"{mask:#x} ({mask:0{self._pursuit.trace.lanes}b})"

    def _is_device(self, address: int) -> bool:
        machine = self._pursuit.parts.machine
        return (
            machine.gemmini_count > 0 and machine.shared_bytes <= address - SHARED_BASE < machine.window_bytes
        )

    def _watch_store(self, step: Decoded) -> None:
        pursuit = self._pursuit
        pursuit.vain_polls.clear()
        words = {address & ~3 for address in self._values.addresses(step, self._mask).values()}
        self._flags_stored = [
            pursuit.flags.sample(self.core, word) for word in words & pursuit.flags.addresses
        ]
        for pc in {word & -pursuit.parts.machine.instruction_bytes for word in words} & pursuit.steps.keys():
            del pursuit.steps[pc]

    def after(self) -> Decoded:
        pursuit, step, executed = self._pursuit, self._step, self._executed
        if self._is_retrying:
            if step.op.kind == Kind.BRANCH:
                self._restore()
            return step
        if self._flags_stored:
            self.seen |= pursuit.flags.latest(self._flags_stored)
            self._flags_stored = []
        if executed is None:
            # Without the trace's word for it, a counter is learnt from the first instruction that reads it.
            self._values.note_write(
                step.rd, self._mask, self._mask * (step.timed is Timed.COUNTER and step.rd != 0)
            )
        elif (step.op == Op.ECALL and self.warp.pc == step.pc) or not self._check_after(step, executed):
            if not self.is_dropped:
                self.script.put_back(executed)
                pursuit.own += 1
            return step
        else:
            pursuit.agreed += 1
            pursuit.agreed_until = max(pursuit.agreed_until, executed.cycle)
            pursuit.vain_polls.clear()
            if pursuit.drift:
                scope = self.warp.books.site[0].scope if pursuit.parts.machine.is_profiled else -1
                pursuit.drift.expected[self._number, self._serial] = executed.cycle, step.pc, scope
        self._before.append((step.pc, self._mask))
        return step

    def _check_after(self, step: Decoded, executed: Executed) -> bool:
        """False if the warp is dropped, or must try again."""
        pursuit, values, mask, theirs = self._pursuit, self._values, self._mask, executed.result
        lacks_result = step.rd != 0 and theirs is None
        if pursuit.trace.has_results and step.op.unit != ExecUnit.TENSOR:
            pursuit.in_part += lacks_result or executed.operands[0] is None
        if step.rd == 0:
            return True
        free = self._unknown
        if self._timed:
            if not pursuit.trace.has_results:
                theirs = self.script.value_read(step.rd) or theirs
            if theirs is None or self._may_take(self._timed, step, theirs):
                free = mask
                pursuit.taken += 1
            elif self._will_wait(self._timed, step):
                self._is_retrying = True
                return False
            elif self._timed is not Timed.FLAG or self._find_in_history(step, theirs, {}):
                free = mask
            elif pursuit.unfollowed:  # whoever sets the flag may be beyond the trace
                self._drop(None)
                return False
        elif step.size and (theirs is None or values.read(step.rd) != theirs):
            free |= values.junk_loaded(self._addresses, theirs or [0] * pursuit.trace.lanes)
        values.note_write(step.rd, mask, free)
        if self._timed is Timed.WORK_LEFT and theirs is not None:
            values.pinned[step.rd] = theirs, mask  # the unit is sampled again when the load reaches it
        try:
            if theirs is not None:
                values.reconcile(step.rd, theirs, mask, free, "result")
        except Mismatch as mismatch:
            self._drop(self.difference(self._explained(mismatch, step), executed, step.pc))
        return not self.is_dropped

    def _explained(self, mismatch: Mismatch, step: Decoded) -> Mismatch:
        if not step.size:
            return mismatch
        hint = f"it is loaded from {self._addresses[mismatch.lane]:#010x}"
        if self._timed:
            hint += ", which is polled, and never has that value here"
        elif not self._values.is_written(self._addresses[mismatch.lane]):
            hint += ", which nothing has written here: is a --load missing?"
        return replace(mismatch, hint=hint)

    def _may_take(self, timed: Timed, step: Decoded, theirs: Lanes) -> bool:
        """Whether all that the trace's value vouches for has happened here too."""
        if timed is Timed.FLAG:
            return self._find_in_history(step, theirs, self.seen) or (
                self.script.polls_again(step) and self._find_in_history(step, theirs, {})
            )
        ours = self._values.read(step.rd)
        pairs = [(ours[lane], theirs[lane]) for lane in lanes_in(self._mask)]
        if timed is Timed.WORK_LEFT:
            return all(here <= there for here, there in pairs)
        return timed is Timed.COUNTER or not any(here & ~there for here, there in pairs)

    def _find_in_history(self, step: Decoded, theirs: Lanes, seen: dict[Flag, int]) -> bool:
        flags, found = self._pursuit.flags, {}
        junk = self._values.junk_loaded(self._addresses, theirs)
        for address, wanted in {(a, theirs[n]) for n, a in self._addresses.items() if not junk >> n & 1}:
            history = flags.histories[flag := flags.sample(self.core, address)]
            for index in range(seen.get(flag, 0), len(history)):
                if loaded_value(step.op, history[index] >> 8 * (address & 3)) == wanted:
                    found[flag] = index
                    break
            else:
                return False
        seen |= found
        return True

    def _will_wait(self, timed: Timed, step: Decoded) -> bool:
        vain = self._pursuit.vain_polls
        if timed is Timed.WORK_LEFT and vain.get(timed, 0) < _PATIENCE[timed]:
            vain.pop(Timed.FLAG, None)
            vain.pop(Timed.WARPS_LEFT, None)
        vain[timed] = vain.get(timed, 0) + 1
        return vain[timed] < _PATIENCE[timed] and self._pursuit.steps.can_repeat(step.pc)

    def _restore(self) -> None:
        """At a branch, no pipeline has fetched what follows, so the warp can be sent back to its poll."""
        assert self._checkpoint is not None
        warp = self.warp
        warp.pc, warp.mask, warp.split_count, warp.call_depth, registers = self._checkpoint
        self._values.words.cast("B")[:] = registers
        self._is_retrying = False
