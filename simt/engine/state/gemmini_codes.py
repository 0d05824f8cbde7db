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
    MX_SCALES = 26


class Register(IntEnum):
    """Offsets in a unit's window."""

    COMMAND = 0x00
    READY = 0x08  # only on the MX unit
    ARGUMENTS = 0x10  # four words: rs1 and rs2, each with its low half first
    BUSY = 0x20
    RUNNING_LOOPS = 0x28
    CISC = 0x30  # only on the MX unit


COMMAND_BYTES = int(Register.ARGUMENTS) + 16  # of the window, which hold all that a command is made of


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
    MX_FORMATS = auto()
    MX_LARGE_TILE = auto()  # its rows and columns
    MX_MANY_SCALES = auto()  # how many
    MX_FEW_TABLES = auto()  # the tile's rows and columns
    MX_STORE_SHAPE = auto()  # I and J
    MX_HOST_ADDRESS = auto()  # it
    MX_BROKEN_PAIR = auto()  # the address
    MX_WINDOW = auto()
    MX_OUT_OF_STEP = auto()  # the loop's bounds, and the counters'
    MX_MIXED_ROW = auto()  # the addresses of its halves
    MX_IN_USE = auto()  # the address
    MX_WRONG_BANKS = auto()
    MX_OVERFLOW = auto()
    MX_UNWRITTEN_SCALES = auto()
    MX_UNWRITTEN_TABLES = auto()
    MX_UNWRITTEN_SUMS = auto()
    MX_EARLY_PRODUCT = auto()
    MX_EARLY_STORE = auto()
    MX_MANY_LANES = auto()  # how many
    MX_UNFLUSHED = auto()  # the address


PROBLEM_COUNT = len(Misuse)
# The run goes on after these. Any other stops it.
TOLERATED = frozenset(
    {
        Misuse.QUEUE_FULL,
        Misuse.UNCOUNTED_LOOP,
        Misuse.ZERO_STORE_SCALE,
        Misuse.NO_SUCH_UNIT,
        Misuse.UNSET_LOOP_FIELD,
        Misuse.MX_OUT_OF_STEP,
        Misuse.MX_MIXED_ROW,
        Misuse.MX_IN_USE,
        Misuse.MX_WRONG_BANKS,
        Misuse.MX_OVERFLOW,
        Misuse.MX_UNWRITTEN_SCALES,
        Misuse.MX_UNWRITTEN_TABLES,
        Misuse.MX_UNWRITTEN_SUMS,
        Misuse.MX_EARLY_PRODUCT,
        Misuse.MX_EARLY_STORE,
        Misuse.MX_MANY_LANES,
        Misuse.MX_MANY_SCALES,
        Misuse.MX_UNFLUSHED,
    }
)
