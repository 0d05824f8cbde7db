"""The access that is being checked, and telling the host about it."""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.semantics.basics import ask_host
from simt.engine.state.codes import HostCall
from simt.engine.state.machine import Machine
from simt.engine.state.sanitizer import (
    ACTOR_MASK,
    ACTOR_SHIFT,
    ANSWER_BITS,
    BYTES_MASK,
    LANE_SHIFT,
    SERIAL_SHIFT,
    Actor,
    Record,
    Sanitizer,
    Topic,
)

_LANE_BITS = 31 << LANE_SHIFT


@inlined
def serial_of(stamp: int) -> int:
    return stamp >> SERIAL_SHIFT


@inlined
def actor_index(stamp: int) -> int:
    return stamp >> ACTOR_SHIFT & ACTOR_MASK


@inlined
def lane_of(stamp: int) -> int:
    return stamp >> LANE_SHIFT & 31


@inlined
def clock_entry(sanitizer: Sanitizer, clock: int, actor: int) -> int:
    return clock * sanitizer.actor_count + actor


@inlined
def next_serial(sanitizer: Sanitizer) -> int:
    sanitizer.serial += 1
    return sanitizer.serial


@inlined
def begin_visit(machine: Machine, actor: Actor, pc: int, marks: int) -> None:
    sanitizer = machine.sanitizer
    visit = sanitizer.visit
    visit.actor = actor
    visit.clocks = actor.clocks
    visit.turn = actor.turn
    visit.record.stamp = next_serial(sanitizer) << SERIAL_SHIFT | actor.index << ACTOR_SHIFT | marks
    visit.record.pc = pc
    visit.record.cycle = machine.cycle


@inlined
def aim_visit(sanitizer: Sanitizer, lane: int, address: int, size: int) -> None:
    """Move on to one lane's bytes, which lie in one word."""
    record = sanitizer.visit.record
    touched = ((1 << size) - 1) << (address & 3)
    record.stamp = record.stamp & ~(_LANE_BITS | BYTES_MASK) | lane << LANE_SHIFT | touched
    sanitizer.visit.address = address


@inlined
def ask_once(machine: Machine, topic: int, first: int, second: int) -> int:
    """The host's answer about two 32-bit numbers. Recent answers are kept, so loops stay in compiled code."""
    mixed = (first * 0x1E3779B1 + second * 0x05EBCA6B >> 12) + topic
    answer = machine.sanitizer.answers[mixed & ((1 << ANSWER_BITS) - 1)]
    places = first << 32 | second
    if answer.places != places or answer.topic != topic:
        answer.places = places
        answer.topic = topic
        answer.value = ask_host(machine, HostCall.SANITIZER, topic, second)
    return answer.value


@outlined
def report_pair(machine: Machine, topic: int, other: Record) -> None:
    machine.sanitizer.other = other
    ask_once(machine, topic, machine.sanitizer.visit.record.pc, other.pc)


@outlined
def report(machine: Machine, topic: int, detail: int) -> None:
    machine.sanitizer.other.stamp = 0
    ask_once(machine, topic, machine.sanitizer.visit.record.pc, detail)


@inlined
def poll_kind(machine: Machine, pc: int) -> int:
    return ask_once(machine, Topic.IS_POLL, 0, pc)
