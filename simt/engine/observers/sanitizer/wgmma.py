"""A wgmma reads shared memory past the LSU, at any time up to its wait, so it is an actor of its own."""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.observers.sanitizer.accesses import read_word
from simt.engine.observers.sanitizer.ordering import prepare_to_learn
from simt.engine.observers.sanitizer.visits import aim_visit, begin_visit, report
from simt.engine.semantics.basics import read_lane
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.memory import MicroOp
from simt.engine.state.sanitizer import Actor, Topic
from simt.engine.state.wgmma import OPERAND_BYTES


@inlined
def _unit_of(machine: Machine, actor: Actor) -> Actor:
    return machine.sanitizer.actors[actor.index + machine.cores_per_cluster * machine.warp_count]


@inlined
def _read_operand(machine: Machine, core: Core, start: int) -> None:
    for address in range(start, start + OPERAND_BYTES, 4):
        aim_visit(machine.sanitizer, 0, address, 4)
        read_word(machine, core)


@outlined
def check_wgmma(machine: Machine, core: Core, warp: Warp, actor: Actor, micro_op: MicroOp, pc: int) -> None:
    begin_visit(machine, _unit_of(machine, actor), pc, 0)
    _read_operand(machine, core, read_lane(machine, warp, micro_op.rs1, 0))
    _read_operand(machine, core, read_lane(machine, warp, micro_op.rs2, 0))
    if warp.index != 0:
        report(machine, Topic.WGMMA_ACCUMULATORS, 0)


@outlined
def wait_for_wgmma(machine: Machine, actor: Actor) -> None:
    prepare_to_learn(machine.sanitizer, actor)
    actor.clocks[_unit_of(machine, actor).index] = machine.sanitizer.serial
