"""The numbers by which compiled code and the host name things."""

from enum import IntEnum, auto

NEVER = 1 << 62  # a cycle that does not come
WORD_MASK = 0xFFFFFFFF


class Cause(IntEnum):
    """What a warp's cycle went on. Of several awaited registers, the highest cause takes the blame."""

    ISSUE = 0
    ALU_RESULT = auto()
    FPU_RESULT = auto()
    TENSOR_RESULT = auto()
    SHARED_LOAD = auto()
    GLOBAL_LOAD = auto()
    GEMMINI = auto()
    LSU_BUSY = auto()
    ALU_BUSY = auto()
    TENSOR_BUSY = auto()
    FPU_BUSY = auto()
    SFU_BUSY = auto()
    FETCH = auto()
    INSTRUCTION_MISS = auto()
    BRANCH = auto()
    WARP_CONTROL = auto()
    BARRIER = auto()
    INACTIVE = auto()
    # Muon's alone.
    FETCH_BACKLOG = auto()
    STATION_FULL = auto()
    OTHER_WARPS = auto()
    MULTIPLIER_BUSY = auto()
    REFUSED_REQUEST = auto()
    STORE_REPLY = auto()
    FENCE = auto()


CAUSE_COUNT = len(Cause)
VORTEX_CAUSE_COUNT = int(Cause.FETCH_BACKLOG)


class Stop(IntEnum):
    """Why the engine has stopped for good. The comments say what the record's `detail` is."""

    RUNNING = 0
    IDLE = auto()  # nothing can happen any more: the end, or a deadlock
    ECALL = auto()  # x3
    PASSED = auto()  # a passing verdict was given, and every warp that is left jumps to itself
    FAILING_VERDICT = auto()  # its value
    EBREAK = auto()
    ILLEGAL_INSTRUCTION = auto()
    MISALIGNED_ACCESS = auto()  # the address
    MISALIGNED_JUMP = auto()  # the target
    UNMAPPED_SHARED = auto()  # the address
    UNMAPPED_IN_SHARED_SPACE = auto()  # the address there
    GLOBAL_IN_WINDOW = auto()  # the address
    MATRIX_UNIT = auto()  # the address in the shared space
    OUT_OF_REGISTERS = auto()  # how many the core has
    UNKNOWN_CSR = auto()  # its number
    READ_ONLY_CSR = auto()  # its number
    BAD_ROUNDING_MODE = auto()  # frm
    STACK_OVERFLOW = auto()
    STACK_UNDERFLOW = auto()
    SPAWN_OF_ACTIVE_WARP = auto()  # that warp
    UNRESOLVED_DIVERGENCE = auto()
    DIVERGENT_BARRIER = auto()  # the PC of the branch
    TENSOR_LANES = auto()
    WGMMA_LANES = auto()  # the thread mask
    WGMMA_OPERAND = auto()  # the address
    OUT_OF_MEMORY = auto()  # the address
    REQUESTED = auto()  # by the user
    GEMMINI = auto()  # the `Misuse`
    HOST_ERROR = auto()


class HostCall(IntEnum):
    """What compiled code asks of the host in mid-run. The comments give the two arguments."""

    PAGE = 0  # address
    DECODE = auto()  # PC
    DIVERGENCE = auto()  # PC, the warp's number in the machine; the answer is a `Meet` or an address
    PRINT = auto()  # a byte, and above it 1 + its offset in the print buffer or else 0; the hart
    SANITIZER = auto()  # a `Topic`, and its detail
    DRAIN_EVENTS = auto()
    PASS = auto()  # a watched point, the warp's number in the machine
    HALT = auto()  # a `Halt`, the warp's number in the machine
    SCOPE = auto()  # a scope, and the PC of some stage labels; the answer is the scope after them
    DRAIN_TRACE = auto()
    FOLLOW = auto()  # the warp's number in the machine; 0 before its instruction, and 1 after
    DEFECT = auto()  # a `Topic`; the answer is a `Poll`


class Meet(IntEnum):
    """Where the sides of a divergent branch meet, when that is not an address. None is aligned like a PC."""

    UNKNOWN = 0
    AT_RETURN = 1
    UNRESOLVED = 2
    IGNORED = 3  # strict mode: the warp follows one lane, as the hardware does


class PipeStage(IntEnum):
    """An instruction's times. Vortex has the first five; Muon has all but `UNIT`."""

    SCHEDULE = 0
    DECODE = auto()
    ISSUE = auto()
    UNIT = auto()
    COMMIT = auto()
    ADMIT = auto()
    COLLECT = auto()
    PICK = auto()
    SEND = auto()
    REPLY = auto()
