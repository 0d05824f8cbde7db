"""The roles by which the rules of a core describe its CSRs to the engine."""

from enum import IntEnum, auto


class CsrRole(IntEnum):
    """What a CSR holds. The roles up to STORED accept writes."""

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
    CYCLES = auto()  # from here on, counters: each has a second number for its upper half
    INSTRUCTIONS = auto()
    LANE_INSTRUCTIONS = auto()
