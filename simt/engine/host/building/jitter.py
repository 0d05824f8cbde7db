"""Sets a machine up for jitter."""

import hashlib

from simt.engine.host.observer import Parts
from simt.engine.state.debugging import MAX_CREDIT, Sleeper

# Seeds take turns: mild naps find races between near neighbours, and long ones between distant places.
_LONGEST_NAP_BITS = (9, 15, 12, 15)


def start_jitter(parts: Parts, seed: int) -> None:
    arena, machine, program = parts.arena, parts.machine, parts.program
    jitter = machine.jitter
    machine.is_observed = machine.withholds_warps = jitter.is_on = True
    jitter.random = int.from_bytes(hashlib.sha256(str(seed).encode()).digest()[:7], "little")
    jitter.longest_bits = _LONGEST_NAP_BITS[seed % len(_LONGEST_NAP_BITS)]
    jitter.credit = MAX_CREDIT
    # Start-up code commonly counts on the cores being in step, and its races are not the kernel's.
    main = program.symbols.get("main")
    jitter.start_pc = main.address if main else program.entry
    jitter.cores_to_start = machine.core_count
    jitter.has_started = arena.array(bool, machine.core_count)
    jitter.sleepers = arena.array(Sleeper, machine.core_count * machine.warp_count)
