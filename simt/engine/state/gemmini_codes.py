"""The numbers of Gemmini's commands, and of what can be wrong with one."""

from enum import IntEnum, auto


class Funct(IntEnum):
    CONFIG = 0
    MVIN2 = 1
    MVIN = 2
    MVOUT = 3
    COMPUTE_PRELOADED = 4
    COMPUTE_ACCUMULATED = 5
    PRELOAD = 6
    FLUSH = 7
    LOOP = 8
    LOOP_BOUNDS = 9
    LOOP_ADDRESSES_AB = 10
    LOOP_ADDRESSES_DC = 11
    LOOP_STRIDES_AB = 12
    LOOP_STRIDES_DC = 13
    MVIN3 = 14
    CLOCK_GATE = 22
    MVOUT_SPAD = 23
    LOOP_ROWS = 24
    LOOP_SPAD_C = 25


class Register(IntEnum):
    """Offsets in a unit's window."""

    COMMAND = 0x00
    ARGUMENTS = 0x10  # four words: rs1 and rs2, each with its low half first
    BUSY = 0x20
    RUNNING_LOOPS = 0x28


class Action(IntEnum):
    """What a decoded command does."""

    NOTHING = 0
    CONFIGURE = auto()
    LOAD = auto()
    STORE = auto()
    PRELOAD = auto()
    COMPUTE = auto()


class Controller(IntEnum):
    LOAD = 0
    EXECUTE = auto()
    STORE = auto()


CONTROLLER_COUNT = len(Controller)


class Space(IntEnum):
    NOWHERE = 0
    SCRATCHPAD = auto()
    ACCUMULATOR = auto()


class Role(IntEnum):
    """What an operand is to its command."""

    SOURCE = 0
    DESTINATION = auto()
    A = auto()
    B = auto()
    C = auto()
    D = auto()


class LoopStage(IntEnum):
    """In the order of the data's flow."""

    LOAD_D = 0
    LOAD_A = auto()
    LOAD_B = auto()
    COMPUTE = auto()
    STORE_TO_MEMORY = auto()
    STORE_TO_SCRATCHPAD = auto()


LOOP_STAGE_COUNT = len(LoopStage)
LOAD_STAGES = frozenset({LoopStage.LOAD_D, LoopStage.LOAD_A, LoopStage.LOAD_B})


class Misuse(IntEnum):
    """The comments say what a complaint's `first` and `last` are."""

    QUEUE_FULL = 0
    UNCOUNTED_LOOP = auto()
    ZERO_STORE_SCALE = auto()
    NO_SUCH_UNIT = auto()  # its number
    UNSET_LOOP_FIELD = auto()  # the funct that sets it
    BAD_REGISTER = auto()  # the address
    UNSUPPORTED_FUNCT = auto()
    UNSUPPORTED_OPTION = auto()
    UNDEFINED_OPCODE = auto()
    CISC_OVERFLOW = auto()
    SENDERS_OVERFLOW = auto()
    LOAD_NOT_CONFIGURED = auto()  # the load state
    EXECUTE_NOT_CONFIGURED = auto()
    BOTH_TRANSPOSED = auto()
    NO_PRELOAD = auto()
    BAD_SHAPE = auto()  # the most rows and columns
    WRONG_SPACE = auto()
    OUTSIDE_SCRATCHPAD = auto()  # rows
    OUTSIDE_ACCUMULATOR = auto()  # rows
    MISALIGNED_MEMORY = auto()  # the address and the stride
    OUTSIDE_MEMORY = auto()  # addresses
    BAD_BOUNDS = auto()  # the loop's blocks and padding, as they were sent
    NO_STAGES = auto()


PROBLEM_COUNT = len(Misuse)
# The run goes on after these. Any other stops it.
TOLERATED = frozenset(
    {
        Misuse.QUEUE_FULL,
        Misuse.UNCOUNTED_LOOP,
        Misuse.ZERO_STORE_SCALE,
        Misuse.NO_SUCH_UNIT,
        Misuse.UNSET_LOOP_FIELD,
    }
)
