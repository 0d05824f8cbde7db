"""A master's port: what a cache or a DMA sees of the bus, whichever kind that is."""

from simt.engine.native.compiler import inlined
from simt.engine.state.caches import PORT_QUEUE, Port, Transfer
from simt.engine.state.codes import NEVER
from simt.engine.state.machine import Machine


@inlined
def has_room(port: Port) -> bool:
    return port.sent - port.granted < port.depth


@inlined
def next_request(port: Port) -> Transfer:
    return port.requests[port.granted & (PORT_QUEUE - 1)]


@inlined
def next_response(port: Port) -> Transfer:
    return port.responses[port.delivered & port.response_mask]


@inlined
def next_response_at(port: Port) -> int:
    return NEVER if port.delivered == port.answered else next_response(port).cycle


@inlined
def wake_owner(machine: Machine, port: Port, cycle: int) -> None:
    port.wake_at = min(port.wake_at, cycle)
    port.owner_wake_at[0] = min(port.owner_wake_at[0], cycle)
    machine.next_cycle = min(machine.next_cycle, cycle)


@inlined
def call_system_bus(machine: Machine, port: Port, cycle: int) -> None:
    """The port's tile has a request from `cycle` on."""
    bus = machine.system_bus
    bus.clusters[port.tile >> bus.tile_shift].requesting |= 1 << (port.tile & ((1 << bus.tile_shift) - 1))
    bus.wake_at = min(bus.wake_at, cycle)


@inlined
def join_turns(machine: Machine, port: Port) -> None:
    memory = machine.memory_port
    memory.turns[memory.joined & memory.turn_mask] = port
    memory.joined += 1


@inlined
def send(machine: Machine, port: Port) -> Transfer:
    """Queue a request at a port with room, for the caller to fill in."""
    if machine.is_muon:
        pass  # its unit passes the request on by itself
    elif machine.has_l2:
        call_system_bus(machine, port, machine.cycle)
    elif not port.has_turn:
        port.has_turn = True
        join_turns(machine, port)
    port.sent += 1
    return port.requests[(port.sent - 1) & (PORT_QUEUE - 1)]
