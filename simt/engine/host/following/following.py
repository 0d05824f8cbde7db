"""The observer that holds a run against an RTL trace."""

from pathlib import Path
from typing import Any

from simt.engine.host.following.differences import CURE, Mismatch, TraceDifference
from simt.engine.host.following.drift import Drift
from simt.engine.host.following.flags import Flags
from simt.engine.host.following.follower import Follower, Pursuit
from simt.engine.host.following.script import Script
from simt.engine.host.following.spool import Spool
from simt.engine.host.following.steps import Steps, Timed
from simt.engine.host.observer import Observer, Outcome, Parts, Server
from simt.engine.host.places import describe_numbers
from simt.engine.state.codes import HostCall, Stop
from simt.results.rtl.opening import open_trace
from simt.results.rtl.trace import WORD, Executed, RtlTrace, counted
from simt.support.errors import SimtError, explain
from simt.target.isa import Op


class Following(Observer):
    def __init__(self, parts: Parts, path: Path) -> None:
        self._parts, self._machine = parts, parts.machine
        self._spool = Spool()
        machine, steps = parts.machine, Steps(parts)
        with open_trace(path) as trace:
            is_timed = not (machine.is_functional or machine.jitter.is_on)
            self._pursuit = Pursuit(
                parts, trace, steps, Flags(parts.memory), Drift(parts) if is_timed else None
            )
            self._read(trace)
        self._followers = [
            Follower(
                self._pursuit, number, Script(self._spool.read(number), steps, is_in_order=not trace.is_muon)
            )
            for number in range(machine.core_count * machine.warp_count)
        ]
        self._open = {follower for follower in self._followers if follower.script.at(0)}
        self._at_barrier: set[Follower] = set()
        self.summary: dict[str, Any] = {}
        machine.is_observed = machine.tracer.is_following = True

    def _read(self, trace: RtlTrace) -> None:
        machine, pursuit, name = self._machine, self._pursuit, self._parts.config.name
        if trace.is_muon != machine.is_muon:
            kind, config = ("Muon", "muon") if trace.is_muon else ("Vortex", "virgo-flash")
            cause = f"this is a trace of a {kind} core, which '{name}' does not have"
            raise SimtError(cause, str(trace.path), f"give the RTL's machine, such as --config {config}")
        cores, warps = machine.cores_per_cluster, machine.warp_count
        entry, begun = self._parts.program.entry, set()
        for executed in trace.instructions(self._parts.decoder.micro_op_at):
            if trace.lanes != machine.lanes:
                cause = (
                    f"the trace's warps have {trace.lanes} lanes, and those of '{name}' have {machine.lanes}"
                )
                raise SimtError(cause, str(trace.path), "give the RTL's machine as --config")
            core = executed.cluster * cores + executed.core
            if (
                core >= machine.core_count
                or executed.warp >= warps
                or (trace.is_muon and executed.core >= cores)
            ):
                ours = f"{counted(machine.core_count, 'core')} of {counted(warps, 'warp')}"
                mismatch = Mismatch("pc", "the machine", ours, f"a core {core} with a warp {executed.warp}")
                pursuit.report(TraceDifference(mismatch, executed, core, executed.pc))
                continue
            self._spool.add(core * warps + executed.warp, executed)
            pursuit.last[core] = executed
            if executed.warp == 0 and 0 <= executed.pc - entry <= machine.instruction_bytes:
                begun.add(core)
            step = pursuit.steps[executed.pc]
            if step.timed is Timed.FLAG and (bases := executed.operands[0]):
                pursuit.flags.addresses.update(base + step.offset & WORD & ~3 for base in bases)
        if not trace.instruction_count:
            cure = "give the whole trace; `simt import` needs only stores"
            cause = "this trace has no instructions to follow" + (trace.cut and f": {trace.cut}")
            raise SimtError(cause, str(trace.path), cure)
        # Muon's traces do not count the passes of a PC, so there is no telling where a late one starts.
        if trace.is_muon and (late := sorted(pursuit.last.keys() - begun)):
            cause = (
                f"the trace lacks the program's start, at {entry:#010x}, on {describe_numbers('core', late)}"
            )
            cure = "give a trace of this program from its beginning; `simt import` takes any part of one"
            raise SimtError(cause, str(trace.path), cure)

    def servers(self) -> dict[HostCall, Server]:
        drift = self._pursuit.drift
        return {
            HostCall.FOLLOW: self._serve,
            HostCall.DRAIN_EVENTS: lambda *_: drift.drain() if drift else None,
        }

    def _serve(self, number: int, is_done: int) -> None:
        follower = self._followers[number]
        if not is_done:
            follower.before()
            return
        if follower.after().op == Op.BAR and self._pursuit.flags.addresses:
            self._pass_barrier(follower)
        if follower.is_dropped or follower.has_outrun:
            self._open.discard(follower)
            if not self._open:
                self._machine.tracer.is_following = False

    def _pass_barrier(self, follower: Follower) -> None:
        """Warps that leave a barrier have seen all that was stored before it."""
        self._at_barrier.add(follower)
        if released := {each for each in self._at_barrier if not each.core.parked >> each.warp.index & 1}:
            flags = self._pursuit.flags
            latest = flags.latest(list(flags.histories))
            for each in released:
                each.seen |= latest
            self._at_barrier -= released

    def finish(self, outcome: Outcome) -> None:
        pursuit, trace = self._pursuit, self._pursuit.trace
        has_ended = outcome.status == "ok" and self._machine.stop.reason == Stop.IDLE
        for follower in self._followers:
            if not follower.is_dropped:
                never_began = (
                    outcome.status == "ok" and follower.passes_to_skip is not None and not pursuit.agreed
                )
                self._judge_end(follower, follower.script.at(0), has_ended or never_began)
        self._spool.close()
        instructions = outcome.warp_instructions - pursuit.own
        is_whole = pursuit.agreed == instructions == trace.instruction_count and not trace.cut
        has_all_stores = is_whole and trace.store_count > 0 and not (trace.damaged or pursuit.in_part)
        if has_all_stores and pursuit.first_missing_store:
            pursuit.report(pursuit.first_missing_store)
        findings = [pursuit.first.finding(self._parts, trace)] if pursuit.first else []
        if has_all_stores and trace.stray_store and not findings:
            cause = f"the RTL's trace has a store that simt does not make: {trace.stray_store}"
            findings.append({"kind": "trace", "message": explain(cause, trace.path.name, CURE)})
        outcome.findings[:0] = findings
        outcome.notes.extend(trace.notes())
        if not findings:
            texts = self._reservations(instructions)
            outcome.notes.extend({"kind": "trace", "message": text} for text in texts)
        self.summary = {
            **trace.facts(),
            "agrees": not findings,
            "whole": is_whole,
            "agreed": pursuit.agreed,
            "instructions": instructions,
            "trace_instructions": trace.instruction_count,
            "taken": pursuit.taken,
            "drift": pursuit.drift.summary() if pursuit.drift and not findings else None,
        }

    def _judge_end(self, follower: Follower, left: Executed | None, has_ended: bool) -> None:
        """A run that ends while warps are running leaves each wherever time has brought it."""
        if follower.gap and has_ended and (left or not follower.has_outrun):
            self._pursuit.report(follower.gap)
        elif left and has_ended:
            is_late = follower.passes_to_skip is not None
            ours = "no pass of this instruction with these operands" if is_late else "no further instruction"
            mismatch = Mismatch("pc", "the warp's path", ours, f"one at {left.pc:#010x}")
            self._pursuit.report(follower.difference(mismatch, left, left.pc))

    def _reservations(self, instructions: int) -> list[str]:
        pursuit, trace, texts = self._pursuit, self._pursuit.trace, []
        so_far = f"{pursuit.agreed:,} of"
        if pursuit.agreed < instructions:
            cores = sorted({each.core.index for each in self._followers if each.has_outrun})
            texts.append(
                f"the trace covers only part of the run: it agrees for {so_far} the run's {instructions:,} "
                f"warp instructions, up to its cycle {pursuit.agreed_until:,}"
                + (f"; warps of {describe_numbers('core', cores)} run on without it" if cores else "")
            )
        if pursuit.agreed < trace.instruction_count:
            texts.append(
                f"the run reached only {so_far} the trace's {trace.instruction_count:,} instructions"
            )
        if pursuit.in_part:
            texts.append(
                f"the trace lacks the operands or the result of {counted(pursuit.in_part, 'instruction')}"
            )
        if pursuit.first_missing_store and trace.store_count:
            texts.append("the trace lacks some of its instructions' stores")
        return texts
