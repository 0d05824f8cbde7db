"""A tile's crossbar: it takes requests from the cache banks or the DMA, and hands them their answers."""

from simt.engine.native.compiler import inlined
from simt.engine.native.scalars import set_bits
from simt.engine.state.buses import BusTile
from simt.engine.state.caches import Cache, Port, Transfer
from simt.engine.state.machine import Machine
from simt.engine.timing.memory.cache import oldest_transfer, pop_transfer
from simt.engine.timing.memory.links import can_push, head, is_due, next_downwards, pop, push, request_beats
from simt.engine.timing.memory.ports import has_room, next_request, wake_owner


@inlined
def _cache_of(tile: BusTile, bank: int) -> Cache:
    return tile.fetch if bank == 0 else tile.data


@inlined
def port_of(tile: BusTile, answer: Transfer) -> Port:
    return _cache_of(tile, answer.bank).port if tile.has_caches else tile.dma


@inlined
def _ready_banks(cache: Cache, now: int) -> int:
    """A bank has an id on the bus for each of its miss entries. Writes need one too."""
    ready = 0
    for index in set_bits(cache.requesting):
        bank = cache.banks[index]
        ready |= ((oldest_transfer(bank).cycle <= now) & (bank.unanswered < cache.miss_entries)) << index
    return ready


@inlined
def _enter(machine: Machine, tile: BusTile, port: Port, request: Transfer, bank: int, now: int) -> None:
    copy = push(tile.requests, request, request_beats(request, machine.system_bus.beat_shift), 1, now)
    copy.tile = port.tile
    copy.bank = bank


@inlined
def _take_from_caches(machine: Machine, tile: BusTile, now: int) -> None:
    ready = _ready_banks(tile.fetch, now) | _ready_banks(tile.data, now) << 1
    if ready != 0:
        tile.last_bank = number = next_downwards(ready, tile.last_bank)
        cache, index = _cache_of(tile, number), max(number - 1, 0)
        _enter(machine, tile, cache.port, oldest_transfer(cache.banks[index]), number, now)
        pop_transfer(cache, index)
        cache.banks[index].unanswered += 1
        if cache.awaits_bus:
            wake_owner(machine, cache.port, now + 1)


@inlined
def take_request(machine: Machine, tile: BusTile, now: int) -> bool:
    """Move one request into the tile's queue, if one can go. False once the tile has no more."""
    if not can_push(tile.requests, now):
        return True
    if tile.has_caches:
        _take_from_caches(machine, tile, now)
        return tile.fetch.requesting | tile.data.requesting != 0
    port = tile.dma
    if not has_room(port):
        wake_owner(machine, port, now + 1)
    _enter(machine, tile, port, next_request(port), 0, now)
    port.granted += 1
    return port.granted != port.sent


@inlined
def _concerns_owner(tile: BusTile, answer: Transfer) -> bool:
    """A cache needs to hear only of a whole line. The DMA wants every beat, and the end of a write."""
    if tile.has_caches:
        return answer.is_last and not answer.is_write
    return answer.is_last or not answer.is_write


@inlined
def _has_taken(tile: BusTile, answer: Transfer, now: int) -> bool:
    if _concerns_owner(tile, answer):
        port = port_of(tile, answer)
        return tile.has_offered and port.delivered == port.answered
    if not tile.has_caches:
        return True
    cache = _cache_of(tile, answer.bank)
    return cache.deaf_at != now or cache.deaf >> max(answer.bank - 1, 0) & 1 == 0


@inlined
def hand_over_answer(machine: Machine, tile: BusTile, now: int) -> None:
    """The first answer leaves once its receiver has taken it. The receiver sees the next in its port."""
    answer = head(tile.answers)
    if is_due(tile.answers, now) and _has_taken(tile, answer, now):
        if tile.has_caches:
            _cache_of(tile, answer.bank).banks[max(answer.bank - 1, 0)].unanswered -= answer.is_last
        pop(tile.answers, 1)
        tile.has_offered = False
        answer = head(tile.answers)
    if tile.answers.beats != 0 and not tile.has_offered and _concerns_owner(tile, answer):
        port = port_of(tile, answer)
        answer.cycle = max(answer.cycle, now + 1)
        port.responses[port.answered & port.response_mask] = answer
        port.answered += 1
        tile.has_offered = True
        wake_owner(machine, port, answer.cycle)
