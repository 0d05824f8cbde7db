"""A cache for reads between a cluster's cores and the L2. Writes pass it by."""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.native.layout import U32, Array
from simt.engine.state.buses import ClusterCache
from simt.engine.state.caches import Transfer


@inlined
def _ways(cache: ClusterCache, line: int) -> Array[U32]:
    return cache.tags + (line & cache.set_mask) * cache.ways


@inlined
def _holds(cache: ClusterCache, line: int) -> bool:
    found = False
    for way in range(cache.ways):
        found |= _ways(cache, line)[way] == line + 1
    return found


@outlined
def has_all_lines(cache: ClusterCache, request: Transfer) -> bool:
    found = True
    end = request.address + request.size
    for line in range(request.address >> cache.line_shift, ((end - 1) >> cache.line_shift) + 1):
        found &= _holds(cache, line)
    return found


@outlined
def keep_lines(cache: ClusterCache, address: int, size: int) -> None:
    """Each takes the place of its set's oldest."""
    for line in range(address >> cache.line_shift, ((address + size - 1) >> cache.line_shift) + 1):
        if not _holds(cache, line):
            ways = _ways(cache, line)
            for way in range(1, cache.ways):
                ways[way - 1] = ways[way]
            ways[cache.ways - 1] = line + 1
            cache.misses += 1
