"""Naming accesses, and telling the host of a pair of them."""

from simt.engine.native.compiler import inlined, rare
from simt.engine.semantics.basics import ask_host
from simt.engine.state.codes import HostCall
from simt.engine.state.defects import KNOWN_ANSWERS, NO_UNIT, Sighting
from simt.engine.state.gemmini import Command, Gemmini
from simt.engine.state.gemmini_codes import Controller
from simt.engine.state.lanes import LaneAccess
from simt.engine.state.machine import Core, Machine, Warp


@inlined
def sight_warp(seen: Sighting, machine: Machine, core: Core, warp: Warp, lane: int, is_write: bool) -> None:
    seen.cycle = machine.cycle
    seen.pc = warp.pc
    seen.core = core.index
    seen.warp = warp.index
    seen.lane = lane
    seen.unit = NO_UNIT
    seen.is_write = is_write


@inlined
def sight_access(seen: Sighting, access: LaneAccess, core: int, lane: int) -> None:
    seen.cycle = access.issued_at
    seen.pc = access.pc
    seen.core = core
    seen.warp = access.warp
    seen.lane = lane
    seen.unit = NO_UNIT
    seen.is_write = access.is_write


@inlined
def sight_command(
    seen: Sighting, machine: Machine, unit: Gemmini, command: Command, controller: int, is_write: bool
) -> None:
    seen.cycle = machine.cycle
    seen.pc = command.pc
    seen.core = command.core
    seen.warp = command.warp
    seen.lane = controller
    seen.unit = unit.index
    seen.is_write = is_write


@inlined
def sight_dma(seen: Sighting, machine: Machine, unit: Gemmini, command: Command, is_write: bool) -> None:
    sight_command(seen, machine, unit, command, Controller.STORE if is_write else Controller.LOAD, is_write)


@rare
def report(machine: Machine, topic: int, address: int) -> int:
    """The watch's `earlier` and `later` accesses meet a defect. The answer says how the later one polls."""
    watch = machine.defects
    places = watch.earlier.pc << 32 | watch.later.pc
    known = watch.answers[((watch.earlier.pc * 31 + watch.later.pc >> 2) + topic) & (KNOWN_ANSWERS - 1)]
    if known.places != places or known.topic != topic:
        watch.address = address
        known.places = places
        known.topic = topic
        known.value = ask_host(machine, HostCall.DEFECT, topic, 0)
    return known.value
