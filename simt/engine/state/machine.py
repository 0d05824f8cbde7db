"""The machine as a program sees it: clusters, cores, warps and lanes.

A warp or its core refers to its pipeline's state, which only that pipeline's folder reads.
"""

from typing import Annotated

from simt.engine.native.layout import U8, U32, Array, Fixed, LineStruct, Part, Ref, Struct
from simt.engine.state.books import Books, EventLog
from simt.engine.state.buses import MemoryPort, SystemBus
from simt.engine.state.caches import Cache
from simt.engine.state.debugging import Breaks, Jitter, Watch
from simt.engine.state.defects import DefectWatch
from simt.engine.state.dram import Dram
from simt.engine.state.gemmini import Complaint, Gemminis
from simt.engine.state.l2 import L2
from simt.engine.state.lanes import GlobalTiming, LanePorts
from simt.engine.state.memory import Footprint, MicroOp, Page
from simt.engine.state.muon.defects import MuonWatch
from simt.engine.state.muon.pipeline import MuonCluster, MuonCore, MuonTiming, MuonWarp
from simt.engine.state.profile import Profiler, Tracer
from simt.engine.state.rules import RuleState
from simt.engine.state.sampling import Sampler
from simt.engine.state.sanitizer import Sanitizer
from simt.engine.state.shared_banks import SharedBanks, SharedTiming
from simt.engine.state.vortex import VortexCore, VortexTiming
from simt.engine.state.wgmma import WgmmaUnit

MAX_BARRIERS = 32
POWER_STEP_BITS, POWER_PLACES = 5, 16  # of the table in Muon's exponential
NOT_DIVERGED = -(1 << 62)  # below any call depth


class Split(Struct):
    """An entry of the hardware's divergence stack."""

    mask: U32
    other_mask: U32  # 0 once the other side has started
    other_pc: U32


class Divergence(Struct):
    """A branch at which lanes disagreed with no split, and whose sides the engine runs in turn."""

    branch_pc: int
    depth: int
    meet_pc: int
    other_mask: int  # 0 once the other side has started
    arrived_mask: int
    arrived_pc: int
    arrived_depth: int


class Warp(LineStruct):
    """What every instruction reads comes first, in one line of the host's cache."""

    index: int
    muon: Part[MuonWarp]
    pc: int
    mask: int
    registers: Array[U32]  # register by register, `Machine.stride` lanes each
    call_depth: int
    meet_depth: int  # these two repeat the innermost divergence
    meet_pc: int
    books: Books
    fflags: int
    frm: int
    split_count: int
    divergence_count: int
    loop_start: int  # the last backward branch taken
    loop_end: int
    barrier: int
    barrier_count: int
    unwritten: Array[U32]  # on Muon, for each register, the lanes that hold junk
    splits: Array[Split]  # these three are kept apart, so that a core's warps share a page of the host
    divergences: Array[Divergence]  # one for each lane, since each leaves fewer lanes on
    has_register: Array[U8]  # for each register, whether it has taken a physical one


class Core(Struct):
    index: int  # in the machine
    index_in_cluster: int
    cluster: int
    warps: Array[Warp]
    window: Array[Ref[Page]]  # shared memory, then the print buffer
    active: int
    parked: int
    woken: int  # warps spawned or released since the pipeline last looked
    instructions: int
    lane_instructions: int
    exit_status: int
    vortex: Part[VortexCore]
    muon: Part[MuonCore]
    instruction_cache: Cache
    ports: LanePorts
    barriers: Annotated[Array[U32], MAX_BARRIERS]  # the warps parked on each
    wgmma: WgmmaUnit
    spinning: int  # warps that jump to themselves
    registers_taken: int
    csr_values: Array[U32]


class Cluster(Struct):
    cores: Array[Core]
    has_woken: bool
    has_late_accesses: bool  # perhaps: some that were still in an LSU when a barrier was released
    reported: Annotated[Array[U32], MAX_BARRIERS]  # the cores that have reached each barrier
    wanted: Annotated[Array[U32], MAX_BARRIERS]  # the first arrival's count, where that is the cluster's
    gemminis: Gemminis
    banks: SharedBanks
    muon: Part[MuonCluster]


class StopRecord(Struct):
    reason: int
    detail: int
    cycle: int
    core: int
    warp: int
    lane: int  # -1 if no one lane is to blame
    pc: int


class Machine(Struct):
    cycle: int  # in a functional run, the instructions of the busiest core
    pause_at: int
    next_cycle: int
    is_functional: bool
    is_observed: bool
    is_profiled: bool
    is_sanitized: bool
    withholds_warps: bool  # from fetch: for a nap under jitter, or else to drain the pipelines
    has_coalescer: bool
    has_l2: bool
    is_muon: bool
    has_fpnew_divider: bool
    barrier_spans_cluster: bool
    lanes: Fixed
    all_lanes: Fixed
    stride: Fixed
    sfu_lanes: int
    warp_count: Fixed
    cores_per_cluster: int
    core_count: Fixed
    cluster_count: Fixed
    instruction_bytes: Fixed
    split_limit: int
    barrier_mask: int
    count_mask: int  # the bits of a warp count that the hardware keeps
    shared_bytes: int
    direct_bytes: Fixed  # how much of the window a program's addresses reach as they are
    printing_end: int
    mapped_bytes: int
    window_bytes: Fixed
    exit_pc: int
    pages: Array[Ref[Page]]
    cores: Array[Core]
    clusters: Array[Cluster]
    wake_at: Array[int]  # for each core, side by side so that sleeping cores are passed over quickly
    host: int  # the address of the function that serves a `Request`
    begin_marked_at: int
    end_marked_at: int
    tensor_is_fp16: bool
    tensor_rounds_to_fp16: bool
    tensor_macs: int
    sanitizer: Ref[Sanitizer]
    passes: int  # passing verdicts
    powers_of_two: Array[U32]  # from 1 to 2, in fixed point
    rules: RuleState
    writer_shift: int  # a page's writers are one for each two to this power of bytes
    watch: Watch
    breaks: Breaks
    jitter: Jitter
    sampler: Sampler
    defects: DefectWatch
    muon_defects: MuonWatch
    gemmini_count: Fixed  # in each cluster
    gemmini_offset: Fixed  # of the first unit's registers, in the window
    gemmini_complaints: Array[Complaint]  # one for each `Problem`
    stop: StopRecord
    log: EventLog
    profiler: Profiler
    tracer: Tracer
    vortex: VortexTiming
    muon: MuonTiming
    smem: SharedTiming
    gmem: GlobalTiming
    memory_port: MemoryPort
    system_bus: SystemBus
    l2: L2
    dram: Dram
    implied_join: MicroOp
    footprint: Footprint  # of the functional run's current access
