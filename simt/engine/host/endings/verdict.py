"""From the reason that the engine stopped to the status of the run."""

from simt.engine.host.endings.diagnosis import Diagnosis
from simt.engine.state.codes import Stop
from simt.engine.state.machine import Machine
from simt.support.errors import explain

_ECALL_PASS = 1


def is_stopped_as_asked(state: Machine, stop_at_cycle: int) -> bool:
    """Whether the run has ended where the user asked it to."""
    reason = state.stop.reason
    return reason == Stop.REQUESTED or (reason == Stop.RUNNING and state.pause_at == stop_at_cycle)


def verdict(state: Machine, diagnosis: Diagnosis, limit: int, is_stopped: bool) -> tuple[str, str]:
    """The status and message of a run that has ended, with a cycle limit of `limit`."""
    reason = state.stop.reason
    if reason == Stop.ECALL:
        if state.stop.detail == _ECALL_PASS:
            return "ok", ""
        cause = f"the program reports that its test case {state.stop.detail >> 1} failed"
        return "failed", explain(cause, diagnosis.stop_place(), "an ecall ends the run; gp = 1 is a pass")
    if reason == Stop.PASSED:
        return "ok", ""
    if reason == Stop.FAILING_VERDICT:
        value = state.stop.detail
        if diagnosis.call_of_abort():
            cause = f"the program aborted, with status {value >> 1}"
            cure = "this is how a failed assert or a call that needs a heap ends: see the program's output"
            return "failed", explain(cause, diagnosis.stop_place(), cure)
        cause = f"the program reports a failure: tohost {value}, for test case or error count {value >> 1}"
        return "failed", explain(cause, diagnosis.stop_place(), "tohost 0 is a pass")
    if is_stopped:
        return "interrupted", diagnosis.stop_place() if reason == Stop.REQUESTED else diagnosis.cycle_stop()
    if reason not in (Stop.RUNNING, Stop.IDLE):
        return "fault", diagnosis.fault()
    cores = [state.cores[index] for index in range(state.core_count)]
    if reason == Stop.RUNNING:
        if state.pause_at < limit:
            return "interrupted", diagnosis.interruption()
        return "timeout", diagnosis.timeout(limit)
    # A core that gave up leaves the others at their next barrier: its status is the better explanation.
    if failed := next((core for core in cores if core.exit_status), None):
        return "failed", f"the program exited with status {failed.exit_status} on core {failed.index}"
    return ("deadlock", diagnosis.deadlock()) if any(core.active for core in cores) else ("ok", "")
