"""Timing state of the L1 caches, and of a port on the bus. Caches hold tags, never data."""

from typing import Annotated

from simt.engine.native.layout import U8, U16, U32, Array, LineStruct, Struct

MAX_MISSES = 32  # for each bank
BANK_QUEUE = 8
ACK_QUEUE = 16
PORT_QUEUE = 32


class Transfer(Struct):
    """A request to the memory behind the bus, or one beat of its answer."""

    cycle: int  # when it can move on
    address: U32
    size: U8  # of the whole request
    is_write: bool
    is_partial: bool  # a write that leaves out some of its bytes
    is_last: bool  # of its request's beats
    tile: U16  # that asked, in the machine
    bank: U8  # that asked: 0 for the instruction cache or the DMA, and the data cache's from 1
    tag: U8  # for the port's owner


class Port(Struct):
    """One master's connection to the bus."""

    wake_at: int  # when its owner next has work; the bus brings this forward
    owner_wake_at: Array[int]  # the same for the core or unit around it
    tile: int
    depth: int
    extra_cycles: int  # of pipeline registers on the way there and back
    is_dma: bool  # it sees every beat of an answer, and the answers to its writes
    sent: int
    granted: int
    has_turn: bool
    sent_at: int
    granted_at: int
    requests: Annotated[Array[Transfer], PORT_QUEUE]
    delivered: int
    answered: int
    response_mask: int
    responses: Array[Transfer]  # a ring, in order of arrival


class LineRequest(Struct):
    """Some lanes that want one line. `access` is their access, the coalescer's entry, or a fetching warp."""

    cycle: int
    line: U32
    lanes: U32
    access: U8
    is_write: bool
    queued_store: U8  # where the watch for defects keeps a store that waits for a fill


class Bank(LineStruct):
    """What decides whether it can accept a request comes first."""

    accepted_at: int
    accepted_before: int
    miss_count: int
    transfers_in: int
    transfers_out: int
    acks_in: int
    acks_out: int
    unanswered: int  # requests on the bus
    responses_in: int
    responses_out: int
    written_at: int
    written_line: int
    hazard_at: int  # when a read right behind a write to its line stalls the pipeline
    replay_at: int
    replay_line: int
    last_port: int  # that its arbiter served
    responses: Annotated[Array[LineRequest], BANK_QUEUE]
    transfers: Annotated[Array[Transfer], BANK_QUEUE]
    acks: Annotated[Array[LineRequest], ACK_QUEUE]
    misses: Annotated[Array[LineRequest], MAX_MISSES]  # oldest first
    stalls: int  # cycles for which its pipeline has stood


class Cache(Struct):
    line_shift: int
    bank_mask: int
    set_shift: int
    set_mask: int
    ways: int
    miss_entries: int
    tags: Array[U32]  # line + 1, or 0; with a vector to spare
    banks: Array[Bank]
    # One bit for each bank.
    responding: int
    acknowledging: int
    requesting: int
    replaying: int
    deaf: int  # that can take no answer from the bus in the cycle `deaf_at`
    deaf_at: int
    awaits_bus: bool  # a request was turned down, so the bus must wake the cache when it makes room
    request_pointer: int
    waiting_misses: int
    reads: int
    read_misses: int
    writes: int
    port: Port
