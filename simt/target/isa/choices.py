"""What a core's rules choose from, and their limits. Compiled code reads these, so this imports nothing."""

from enum import IntEnum, auto

CSR_COUNT = 1 << 12
MAX_SPLITS = 32
MAX_MATRIX_RANGES = 4


class StartingLanes(IntEnum):
    """Of a warp at reset, or after wspawn."""

    FIRST = auto()
    ALL = auto()


class Leader(IntEnum):
    """The active lane that supplies a scalar operand."""

    HIGHEST = auto()
    LOWEST = auto()


class BranchRule(IntEnum):
    """Which lane's condition takes the warp."""

    LEADER = auto()
    ANY = auto()


class SplitRule(IntEnum):
    """Push only if lanes part, and tell join so in a register; or always."""

    TOKEN = auto()
    ALWAYS = auto()


class SpawnRule(IntEnum):
    """wspawn starts all warps but its own, or those that are not running."""

    OTHERS = auto()
    IDLE = auto()


class BarrierCount(IntEnum):
    """Where a barrier's count of warps applies."""

    EACH_CORE = auto()
    CLUSTER = auto()


class VerdictRule(IntEnum):
    """A program's status is in gp as `_exit` ends, or has an instruction."""

    GP = auto()
    TOHOST = auto()


class FcsrScope(IntEnum):
    """What has an fcsr of its own."""

    WARP = auto()
    CORE = auto()


class CsrOperand(IntEnum):
    """Each group of `sfu.lanes` writes its first lane's operand, or the warp writes its leader's."""

    PACKET = auto()
    LEADER = auto()


class ReadOnlyWrite(IntEnum):
    """What a write to a read-only CSR is."""

    FAULT = auto()
    IGNORED = auto()


class CsrRole(IntEnum):
    """What a CSR holds."""

    UNKNOWN = 0
    FFLAGS = auto()
    FRM = auto()
    FCSR = auto()
    INERT = auto()  # keeps its reset value
    STORED = auto()  # one word for each core
    CONSTANT = auto()
    LANE = auto()
    WARP = auto()
    CORE = auto()
    CORE_IN_CLUSTER = auto()
    CLUSTER = auto()
    HART = auto()
    WARP_MASK = auto()
    LANE_MASK = auto()
    LANES = auto()
    WARPS = auto()
    CORES = auto()
    CORES_IN_CLUSTER = auto()
    GEMMINI = auto()  # only on a machine that has one; a write sends it a word
    CYCLES = auto()  # each of these counters has a second number for its upper half
    INSTRUCTIONS = auto()
    LANE_INSTRUCTIONS = auto()
    EVENTS = auto()  # of Muon's pipeline, in the order of their numbers


COUNTER_ROLES = frozenset({CsrRole.CYCLES, CsrRole.INSTRUCTIONS, CsrRole.LANE_INSTRUCTIONS, CsrRole.EVENTS})
