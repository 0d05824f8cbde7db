"""While a sampled run skips, its accesses keep the tags of the timed caches about as timing would."""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.scalars import set_bits
from simt.engine.semantics.memory import global_line_starts
from simt.engine.state.machine import Core, Machine
from simt.engine.state.memory import Footprint
from simt.engine.state.sampling import CACHE_LEVELS, Sampler, WarmedCache


@inlined
def _fill(sampler: Sampler, cache: WarmedCache, first: int, line: int, is_write: bool) -> None:
    """Write-back caches choose at random. In the others no line may outstay the watch for stale copies."""
    if cache.is_write_back:
        sampler.victims = sampler.victims * 6364136223846793005 + 1442695040888963407
        first += (sampler.victims >> 32 & 0xFFFF) * cache.ways >> 16
        cache.dirty[first] = is_write
    else:
        for place in range(first + cache.ways - 1, first, -1):
            cache.tags[place] = cache.tags[place - 1]
    cache.tags[first] = line + 1
    cache.fills += 1


@inlined
def _serves(sampler: Sampler, cache: WarmedCache, address: int, is_write: bool) -> bool:
    """False if the next level must hear of the access."""
    if cache.ways == 0 or (is_write and not cache.is_write_back):
        return False
    line = address >> cache.line_shift
    bank_count = cache.bank_mask + 1
    first = ((line >> cache.set_shift & cache.set_mask) * bank_count + (line & cache.bank_mask)) * cache.ways
    for place in range(first, first + cache.ways):
        if cache.tags[place] == line + 1:
            if not is_write or cache.dirty[place]:
                return True
            cache.dirty[place] = True
            return False
    _fill(sampler, cache, first, line, is_write)
    return False


@outlined
def warm_caches(machine: Machine, core: Core, footprint: Footprint, is_write: bool) -> None:
    sampler = machine.sampler
    caches = sampler.caches + core.index * CACHE_LEVELS
    shift, previous = caches[0].line_shift, -1
    for lane in set_bits(global_line_starts(machine, footprint, shift)):
        start = footprint.addresses[lane] >> shift << shift
        if start != previous and not _serves(sampler, caches[0], start, is_write):
            for address in range(start, start + (1 << shift), sampler.piece_bytes):
                if not _serves(sampler, caches[1], address, is_write):
                    _serves(sampler, caches[2], address, is_write)
        previous = start


@outlined
def warm_l2(machine: Machine, start: int, end: int, is_write: bool) -> None:
    l2 = machine.sampler.caches[CACHE_LEVELS - 1]
    for line in range(start >> l2.line_shift, ((end - 1) >> l2.line_shift) + 1):
        _serves(machine.sampler, l2, line << l2.line_shift, is_write)
