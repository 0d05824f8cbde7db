"""Sets a machine up for sampling."""

import numpy as np

from simt.engine.host.observer import Parts
from simt.engine.native.layout import U8, as_numpy
from simt.engine.state.codes import NEVER
from simt.engine.state.gemmini import Gemmini
from simt.engine.state.machine import Core, Machine
from simt.engine.state.sampling import CACHE_LEVELS, Notice, Tally, WarmedCache
from simt.program.stages import stage_marks

_FEWEST_TALLIES, _MOST_TALLIES = 1 << 10, 1 << 16  # instructions that lie further apart share one


def build_sampler(parts: Parts) -> None:
    arena, machine, program = parts.arena, parts.machine, parts.program
    sampler = machine.sampler
    machine.is_observed = sampler.is_on = True
    sampler.code_shift = machine.instruction_bytes.bit_length() - 1
    code = [segment for segment in program.segments if segment.executable] or program.segments
    span = max(each.address + len(each.data) for each in code) - min(each.address for each in code)
    count = min(max(1 << (span >> sampler.code_shift).bit_length(), _FEWEST_TALLIES), _MOST_TALLIES)
    sampler.code_mask = count - 1
    sampler.tallies, sampler.next_tallies = arena.array(Tally, count), arena.array(Tally, count)
    sampler.notices = arena.array(U8, count)
    as_numpy(sampler.notices, np.uint8, count)[:] = Notice.UNTIMED
    for mark in stage_marks(program) if machine.is_profiled else ():
        sampler.notices[mark.address >> sampler.code_shift & sampler.code_mask] |= Notice.LABELLED
    sampler.turn_from = sampler.turn_by = sampler.counters_read_at = NEVER
    sampler.turns = arena.array(int, machine.core_count * machine.warp_count)
    sampler.instructions = arena.array(int, machine.core_count * machine.warp_count)
    sampler.caches = arena.array(WarmedCache, machine.core_count * CACHE_LEVELS)
    for index in range(machine.core_count):
        for level, cache in enumerate(_caches_of(machine, machine.cores[index])):
            if getattr(cache, "ways", 0):
                _describe(sampler.caches[index * CACHE_LEVELS + level], cache)
    levels = [sampler.caches[level] for level in range(CACHE_LEVELS)]
    sampler.piece_bytes = min(1 << level.line_shift for level in levels if level.ways)


def last_caches(machine: Machine) -> list[WarmedCache]:
    """Each core's view of the level whose misses go to memory."""
    level = CACHE_LEVELS - 1 if machine.has_l2 else 0
    return [machine.sampler.caches[core * CACHE_LEVELS + level] for core in range(machine.core_count)]


def gemminis_of(machine: Machine) -> list[Gemmini]:
    return [
        machine.clusters[cluster].gemminis.units[index]
        for cluster in range(machine.cluster_count)
        for index in range(machine.gemmini_count)
    ]


def _caches_of(machine: Machine, core: Core) -> tuple[object, ...]:
    if machine.is_muon:
        return core.muon.data, machine.clusters[core.cluster].muon.cache, machine.l2
    if machine.has_l2:
        return core.ports.cache, machine.system_bus.clusters[core.cluster].cache, machine.l2
    return (core.ports.cache,)


def _describe(warmed: WarmedCache, cache: object) -> None:
    """The kinds of cache give these fields the same names. Only some have banks, or dirty lines."""
    warmed.is_write_back = hasattr(cache, "dirty")
    for name in WarmedCache.layout:
        if hasattr(cache, name):
            setattr(warmed, name, getattr(cache, name))
