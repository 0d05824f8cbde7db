"""Jitter: warps take naps and memory answers late, by a seeded sequence.

Naps are likeliest just after a spawn or a barrier, since a race needs one warp to fall behind the others.
Long ones are paid for from a credit that instructions earn, which bounds how much longer the run gets.
"""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.semantics.basics import warp_number
from simt.engine.state.codes import WORD_MASK
from simt.engine.state.debugging import MAX_CREDIT, Jitter
from simt.engine.state.machine import Core, Machine, Warp
from simt.engine.state.memory import MicroOp
from simt.target.isa.ops import ExecUnit, Op

_SHORT_BITS = 5
_RESPONSE_BITS = 8
_CREDIT_FOR_INSTRUCTION = 8


@inlined
def _random_bits(jitter: Jitter, bits: int) -> int:
    """Up to 32 bits, from the top of Knuth's 64-bit linear congruential generator."""
    jitter.random = jitter.random * 6364136223846793005 + 1442695040888963407
    return (jitter.random >> 32 & WORD_MASK) >> (32 - bits)


@inlined
def _long_nap(jitter: Jitter) -> int:
    """Each order of magnitude is as likely as another."""
    bits = _SHORT_BITS + _random_bits(jitter, 16) % (jitter.longest_bits - _SHORT_BITS + 1)
    nap = min(_random_bits(jitter, bits), jitter.credit)
    jitter.credit -= nap
    return nap


@outlined
def draw_nap(machine: Machine, core: Core, warp: Warp, micro_op: MicroOp) -> None:
    """Decide whether the warp takes a nap after the instruction that it is about to execute."""
    jitter = machine.jitter
    if not jitter.has_started[core.index]:
        if warp.pc != jitter.start_pc:
            return
        jitter.has_started[core.index] = True
        jitter.cores_to_start -= 1
    sleeper = jitter.sleepers[warp_number(machine, core, warp)]
    jitter.credit = min(jitter.credit + _CREDIT_FOR_INSTRUCTION, MAX_CREDIT)
    rarity = 10  # one chance in two to this power
    if not sleeper.has_run or micro_op.op == Op.BAR or micro_op.op == Op.WSPAWN:
        rarity = 1
    elif micro_op.unit == ExecUnit.LSU:
        rarity = 7
    sleeper.has_run = micro_op.op != Op.TMC or micro_op.rs1 != 0
    if _random_bits(jitter, rarity) == 0:
        sleeper.nap += _long_nap(jitter)
    elif _random_bits(jitter, 4) == 0:
        sleeper.nap += _random_bits(jitter, _SHORT_BITS)


@outlined
def sit_out(machine: Machine, core: Core, warp: Warp, most: int) -> int:
    """The cycles of its nap, up to `most`, for which the warp must be passed over now."""
    sleeper = machine.jitter.sleepers[warp_number(machine, core, warp)]
    cycles = min(sleeper.nap, most)
    sleeper.nap -= cycles
    return cycles


@outlined
def turn_length(machine: Machine, core: Core, warp: Warp, usual: int) -> int:
    """How many instructions a warp may execute in its turn of a functional run."""
    if not machine.jitter.has_started[core.index]:
        return usual
    if sit_out(machine, core, warp, usual) != 0:
        return 0
    return 1 + _random_bits(machine.jitter, 16) % usual


@outlined
def response_delay(machine: Machine) -> int:
    jitter = machine.jitter
    if jitter.cores_to_start != 0 or _random_bits(jitter, 2) != 0:
        return 0
    return _random_bits(jitter, _RESPONSE_BITS)
