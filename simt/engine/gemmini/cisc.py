"""The commands that a word written to CSR 0xacc stands for, in each generation of the hardware."""

from simt.engine.gemmini.basics import field, set_command
from simt.engine.native.compiler import inlined, outlined
from simt.engine.state.gemmini import Gemmini
from simt.engine.state.gemmini_codes import Funct

UNDEFINED = -1
_COUNT_LOOP = 2  # the third generation's opcode that announces a loop sent through the registers

# A loop's rs2.
_LOAD = 0x2E0
_COMPUTE = 0x2B8
_COMPUTE_AND_KEEP = 0x238
_KEEP = 0x278  # store to the scratchpad
_STORE = 0x078
_ONE = 0x3F800000


@inlined
def opcode_of(word: int) -> int:
    return word & 0x1F


@inlined
def _bounds(unit: Gemmini) -> None:
    set_command(unit.sent[0], Funct.LOOP_BOUNDS, 0, unit.tile_k << 32 | unit.tile_j << 16 | unit.tile_i)


@outlined
def _tile_loop(unit: Gemmini, a_start: int, b_end: int, accumulates: int, stages: int) -> int:
    _bounds(unit)
    set_command(unit.sent[1], Funct.LOOP_ROWS, a_start, b_end)
    set_command(unit.sent[2], Funct.LOOP, accumulates, stages)
    return 3


@inlined
def _store_loop(unit: Gemmini, stages: int) -> int:
    _bounds(unit)
    set_command(unit.sent[1], Funct.LOOP, 0, stages)
    return 2


@inlined
def _strides(unit: Gemmini, funct: int, word: int) -> int:
    width = 8 if unit.generation == 1 else 12
    set_command(unit.sent[0], funct, field(word, 8, width), field(word, 8 + width, width))
    return 1


@inlined
def _by_quarters(unit: Gemmini, word: int) -> int:
    opcode = opcode_of(word)
    quarter = unit.tile_i * unit.tile_k * unit.dim if unit.generation == 1 else unit.scratchpad_rows // 4
    if opcode <= 3:
        start = (opcode >> 1) * quarter
        return _tile_loop(unit, start, start + 3 * quarter, 1 if 1 <= opcode <= 2 else 0, _COMPUTE)
    if opcode == 9:
        return _store_loop(unit, _KEEP)
    if 10 <= opcode <= 11:
        return _tile_loop(unit, (opcode - 10) * quarter, (opcode - 7) * quarter, 1, _LOAD)
    if 12 <= opcode <= 13:
        return _tile_loop(unit, 2 * (opcode - 12) * quarter, (2 * (opcode - 12) + 1) * quarter, 1, _LOAD)
    return UNDEFINED


@inlined
def _by_regions(unit: Gemmini, word: int) -> int:
    opcode = opcode_of(word)
    region = unit.scratchpad_rows // 16
    start = field(word, 8, 8) * region
    end = (field(word, 16, 8) + 1) * region
    if opcode == 0:
        return _tile_loop(unit, start, end, field(word, 24, 1), _COMPUTE)
    if opcode == 1:
        return _tile_loop(unit, start, end, 0, field(word, 24, 8) * region << 32 | _COMPUTE_AND_KEEP)
    if opcode == 9:
        return _store_loop(unit, start << 32 | _KEEP)
    if opcode == 10:
        return _tile_loop(unit, start, end, 1, _LOAD)
    if opcode == 11:
        return _strides(unit, Funct.LOOP_STRIDES_DC, word)
    if opcode == 12:
        return _store_loop(unit, _STORE)
    return 0 if opcode == _COUNT_LOOP else UNDEFINED


@outlined
def expand(unit: Gemmini, word: int) -> int:
    """Fill in the first commands of `unit.sent`. Returns how many, or UNDEFINED."""
    if opcode_of(word) == 8:
        return _strides(unit, Funct.LOOP_STRIDES_AB, word)
    if opcode_of(word) == 16:
        set_command(unit.sent[0], Funct.CONFIG, _ONE << 32 | 0x80101, 0)
        set_command(unit.sent[1], Funct.CONFIG, _ONE << 32 | 0x10004, 1 << 48)
        set_command(unit.sent[2], Funct.CONFIG, 2, _ONE << 32)
        return 3
    return _by_regions(unit, word) if unit.generation == 3 else _by_quarters(unit, word)
