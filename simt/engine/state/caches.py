"""Timing state of the global memory path: L1 caches, the bus, L2 and DRAM. They hold tags, never data."""

from typing import Annotated

from simt.engine.native.layout import U8, U32, Array, Ref, Struct

MAX_MISSES = 32  # for each bank
BANK_QUEUE = 8
PORT_QUEUE = 32


class Transfer(Struct):
    """A request to, or a response from, the memory behind the bus."""

    cycle: int  # when it can move on
    address: U32
    size: U8
    is_write: bool
    tag: U8  # for the port's owner


class Port(Struct):
    """One master's connection to the bus."""

    wake_at: int  # when its owner next has work; the bus brings this forward
    owner_wake_at: Array[int]  # the same for the core or unit around it
    depth: int
    cluster_cache: int  # the number, from 1, of the one that its reads try first; 0 for none
    extra_cycles: int  # of pipeline registers on the way there and back
    answers_writes: bool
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
    """Some lanes of one access that want one line. For a fetch, `access` is the warp."""

    cycle: int
    line: U32
    lanes: U32
    access: U8
    is_write: bool


class Bank(Struct):
    accepted_at: int
    accepted_before: int
    replay_at: int
    replay_line: int
    miss_count: int
    responses_in: int
    responses_out: int
    transfers_in: int
    transfers_out: int
    responses: Annotated[Array[LineRequest], BANK_QUEUE]
    transfers: Annotated[Array[Transfer], BANK_QUEUE]
    misses: Annotated[Array[LineRequest], MAX_MISSES]  # oldest first


class Cache(Struct):
    port: Port
    line_shift: int
    bank_mask: int
    set_shift: int
    set_mask: int
    ways: int
    miss_entries: int
    tags: Array[U32]  # line + 1, or 0
    banks: Array[Bank]
    # One bit for each bank.
    responding: int
    requesting: int
    replaying: int
    request_pointer: int
    waiting_misses: int
    reads: int
    read_misses: int
    writes: int


class L2Line(Struct):
    filled_at: int
    tag: U32  # line + 1, or 0
    is_dirty: bool


class L2(Struct):
    ways: int  # 0 if the machine has no L2
    line_shift: int
    set_mask: int
    hit_cycles: int
    lines: Array[L2Line]
    victim: int
    miss_entries: int
    miss_done_at: Array[int]  # a ring
    accesses: int
    misses: int


class Dram(Struct):
    latency: int
    line_cycles: int
    channels: int
    free_at: Array[int]
    reads: int
    writes: int


class Bus(Struct):
    free_at: int
    beat_shift: int
    joined: int
    served: int
    head_was_served: bool
    turn_mask: int
    turns: Array[Ref[Port]]  # a ring of the ports with requests, each once
    cluster_caches: Array[L2]
    l2: L2
    dram: Dram
