"""What the profiler and the tracer keep while a timed run goes on."""

from enum import IntEnum, auto
from typing import Annotated

from simt.engine.native.layout import I32, U8, U16, U32, Array, Struct
from simt.engine.state.codes import CAUSE_COUNT
from simt.engine.state.memory import MAX_LANES

MAX_SITES = 1 << 17
SITE_SLOTS = 2 * MAX_SITES
IDLE_SITE = 0  # where warps are that do not run
OVERFLOW_SITE = 1  # stands for all sites beyond `MAX_SITES`
IMPLIED_JOIN = 1  # added to a site's PC: the join that ends one side of a divergent branch there
AWAITED = 2  # added to a barrier's PC: the time that warps waited there for one that was in this scope
KEPT_STAYS = 16
NO_SCOPE = NO_PC = -1
MAX_SAMPLES = 256
CAUSE_BITS = 8


class Site(Struct):
    """An instruction, as reached with certain stages open. Links are distances between sites; 0 is none."""

    next: I32
    target: I32
    pc: U32
    target_pc: U32
    executions: int
    lanes: int
    cycles: Annotated[Array[int], CAUSE_COUNT]  # on Vortex, `ISSUE` leaves out each execution's last step
    bank_conflicts: int
    cache_reads: int
    cache_misses: int
    number: I32
    outer_scope: I32  # before the stage labels at its address
    scope: I32
    is_barrier: bool


class LabelScope(Struct):
    """A nest of open stages."""

    parent: int
    warps: int
    since: int
    span: int  # cycles for which it held any warp
    is_traced: bool


class Stay(Struct):
    scope: int
    since: int


class Route(Struct):
    """A ring of the last scopes that a warp has entered."""

    count: int
    stays: Annotated[Array[Stay], KEPT_STAYS]


class Worker(IntEnum):
    """The kinds of part that work in the background."""

    WGMMA = 0
    DMA_LOAD = auto()
    ARRAY = auto()
    DMA_STORE = auto()


WORKER_COUNT = len(Worker)


class Sample(Struct):
    """A warp's cycles so far, or those of several together."""

    cycles: Annotated[Array[int], CAUSE_COUNT]
    scope: int
    busy_cycles: Annotated[Array[int], WORKER_COUNT]  # the machine's, in a sample's first track


class Change(IntEnum):
    """What the timeline trace records. The comments say what the `detail` is."""

    SCOPE = 0  # the new scope
    ARRIVAL = auto()  # at a barrier: its PC
    RELEASE = auto()  # the barrier
    WORK = auto()  # the PC that sent it, or `NO_PC`
    WAIT = auto()  # the PC that is blamed, and in the `CAUSE_BITS` below it the cause


class TimelineEntry(Struct):
    since: int
    cycle: int
    detail: int
    unit: U16  # a core, or the number of a worker's unit
    part: U8  # a warp, or a `Worker`
    change: U8


class InstructionEntry(Struct):
    cycle: int
    pc: U32
    mask: U32
    accessed: U32  # the lanes that have an address
    scope: I32
    core: U16
    warp: U8
    rd: U8
    is_implied: bool
    stored: bool  # the values are those that it stored
    values: Annotated[Array[U32], MAX_LANES]
    addresses: Annotated[Array[U32], MAX_LANES]


class Tracer(Struct):
    is_following: bool  # an RTL trace, so the host sees each instruction
    capacity: int  # of each buffer; 0 when there is no trace
    timeline_count: int
    timeline: Array[TimelineEntry]
    instruction_count: int
    instructions: Array[InstructionEntry]
    instructions_left: int
    is_recording: bool  # between the two hooks of an instruction
    first_cycle: int
    end_cycle: int
    warps: Array[U32]  # for each core, those that are traced


class Profiler(Struct):
    site_count: int
    sites: Array[Site]
    slots: Array[U32]  # a hash table of sites
    scopes: Array[LabelScope]
    routes: Array[Route]  # by the warp's number in the machine
    mark_count: int
    marks: Array[U32]  # the addresses of stage labels, in order
    sample_cycles: int
    sample_count: int
    tracks: int  # in each sample: one for each of the first warps, after one for all the others
    samples: Array[Sample]
    busy_until: Array[int]  # by unit and `Worker`
    busy_cycles: Annotated[Array[int], WORKER_COUNT]
