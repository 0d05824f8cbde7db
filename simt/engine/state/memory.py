"""Memory contents: pages, their decoded code, and the addresses of one warp's access."""

from enum import IntEnum, auto
from typing import Annotated

from simt.engine.native.layout import U8, U32, Array, Ref, Struct
from simt.target.isa.micro_op import MicroOpFields

MAX_WARPS = 32
MAX_LANES = 32
VECTOR_LANES = 8
REGISTER_NAMES = 256  # a micro-op names a register by one byte
PAGE_BITS = 16
PAGE_BYTES = 1 << PAGE_BITS
PAGE_WORDS = PAGE_BYTES // 4
PAGE_COUNT = 1 << (32 - PAGE_BITS)
WHOLE_WORD = 0xF  # a word's `written` bits, one for each byte


class MicroOp(Struct, MicroOpFields):
    """One decoded instruction."""


class Code(Struct):
    """What is known of each word of a page as an instruction."""

    micro_ops: Annotated[Array[MicroOp], PAGE_WORDS]
    meets: Annotated[Array[U32], PAGE_WORDS]


class LastWriter(Struct):
    """The last store to a place, laid out as `WRITER`."""

    stamp: int  # its cycle plus one, so that 0 is none
    identity: int  # the PC, core, warp and lane, packed so that one store sets them


class Page(Struct):
    code: Ref[Code]
    writers: Array[LastWriter]
    has_writers: bool
    is_blank: bool  # the one page that stands for all that were never written
    has_code: bool
    is_plain: bool  # a store has nothing to do but change words
    # A vector of spare room lets the last words be reached by whole vectors.
    words: Annotated[Array[U32], PAGE_WORDS + VECTOR_LANES]
    written: Annotated[Array[U8], PAGE_WORDS + VECTOR_LANES]


class Pattern(IntEnum):
    SCATTERED = 0
    SINGLE = auto()  # one request, from lane 0, serves the warp
    CONSECUTIVE = auto()  # each lane has the word after its neighbour's, all in one page


class Footprint(Struct):
    """The requests that a load or store makes."""

    lanes: int
    shared_lanes: int  # those inside the shared-memory window
    pattern: int
    changed: int  # the lanes of a store that gave some byte a new value
    addresses: Annotated[Array[U32], MAX_LANES]
    active_lanes: int  # with those merged into lane 0; kept only for Gemmini's registers
