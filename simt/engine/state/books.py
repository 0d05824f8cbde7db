"""What is recorded of each warp's time, whatever its pipeline."""

from typing import Annotated

from simt.engine.native.layout import U8, U32, Array, Struct
from simt.engine.state.codes import CAUSE_COUNT
from simt.engine.state.profile import Site


class Books(Struct):
    """Every cycle of a warp goes to one `Cause`."""

    cause: int
    cause_since: int  # in the future while a join on Muon waits for a cycle of its own
    polled_at: int  # its count of issues at its last read of Gemmini's status
    polls_until: int  # while that count is below this, it is in a loop that waits for Gemmini
    site: Array[Site]  # in the profile
    cycles: Annotated[Array[int], CAUSE_COUNT]  # up to `cause_since`


class LogEntry(Struct):
    """One of an instruction's pipeline times, for the event log."""

    cycle: int
    pc: U32
    mask: U32
    serial: U32  # how many instructions the warp had fetched before this one
    core: U8
    warp: U8
    stage: U8


class EventLog(Struct):
    capacity: int  # 0 when nobody is listening
    count: int
    events: Array[LogEntry]
