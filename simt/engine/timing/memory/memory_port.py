"""The way to memory of a machine with no L2, such as Vortex's: one port, which the masters take in turn."""

from simt.engine.execution.jitter import response_delay
from simt.engine.native.compiler import inlined, outlined
from simt.engine.state.caches import Port, Transfer
from simt.engine.state.machine import Machine
from simt.engine.timing.memory.dram import access_dram
from simt.engine.timing.memory.ports import has_room, join_turns, next_request, next_response_at, wake_owner


@inlined
def _answer(port: Port, request: Transfer, cycle: int) -> Transfer:
    """File a response among those on their way: one channel can overtake another."""
    place = port.answered
    while place > port.delivered and port.responses[(place - 1) & port.response_mask].cycle > cycle:
        port.responses[place & port.response_mask] = port.responses[(place - 1) & port.response_mask]
        place -= 1
    port.responses[place & port.response_mask] = request
    port.answered += 1
    answer = port.responses[place & port.response_mask]
    answer.cycle = cycle
    answer.is_last = True
    return answer


@inlined
def _next_port(machine: Machine) -> Port:
    """The port that was served last stays at the head of the ring until now, then goes behind all others."""
    memory = machine.memory_port
    port = memory.turns[memory.served & memory.turn_mask]
    if memory.head_was_served:
        memory.served += 1
        port.has_turn = port.sent != port.granted
        if port.has_turn:
            join_turns(machine, port)
    memory.head_was_served = memory.served != memory.joined
    return memory.turns[memory.served & memory.turn_mask] if memory.head_was_served else port


@outlined
def grant_memory_port(machine: Machine, now: int) -> None:
    """Serve one request of the port whose turn it is."""
    port = _next_port(machine)
    if port.sent == port.granted:
        return
    if not has_room(port):
        wake_owner(machine, port, now + 1)
    request = next_request(port)
    port.granted += 1
    port.granted_at = now
    beat_shift = machine.system_bus.beat_shift
    more_beats = (request.size - 1) >> beat_shift
    done_at = access_dram(machine.dram, request.address, request.is_write, now)
    # Nothing queues in front of memory, so a request that must wait for its channel holds the port.
    machine.memory_port.free_at = max(now + more_beats, done_at - machine.dram.latency) + 1
    if machine.jitter.is_on:
        done_at += response_delay(machine)
    done_at += port.extra_cycles
    if port.is_dma and not request.is_write:
        for beat in range(more_beats + 1):
            answer = _answer(port, request, done_at + beat)
            answer.address += beat << beat_shift
            answer.is_last = beat == more_beats
    elif port.is_dma or not request.is_write:
        _answer(port, request, done_at + more_beats)
    wake_owner(machine, port, max(next_response_at(port), now + 1))
