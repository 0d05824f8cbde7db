"""Refuses a machine with so many threads that their stacks would run into something else."""

import math

import numpy as np

from simt.program import Program
from simt.support.errors import SimtError
from simt.target.addresses import DEBUG_END, STACK_STRIDE
from simt.target.config import Config
from simt.target.isa import Isa
from simt.target.isa.ops import Kind
from simt.target.target import target_for

_SHAPE = ("clusters", "cores", "warps", "lanes")
_STACK_POINTER = 2


def check_stacks_fit(config: Config, program: Program) -> None:
    target = target_for(config)
    top, threads = target.rules.stack_top, math.prod(config[key] for key in _SHAPE)
    # A Python kernel's arrays lie below the debug window.
    ends = {DEBUG_END: "the debug window"}
    ends |= {each.address + each.size: "the program" for each in program.segments if each.data}
    floor = max((end for end in ends if end <= top), default=0)
    if (most := (top - floor) // STACK_STRIDE) < threads and _uses_stack(target.isa, program):
        raise SimtError(
            f"the stacks of {threads:,} threads, {STACK_STRIDE:,} bytes each down from {top:#x}, would run "
            f"into {ends.get(floor, 'address 0')} at {floor:#x}",
            f"config {config.name}",
            f"keep {' x '.join(_SHAPE)} at or below {most:,}",
        )


def _uses_stack(isa: Isa, program: Program) -> bool:
    for segment in program.segments:
        if segment.executable:
            code = np.frombuffer(segment.data, np.uint8)
            micro_ops = isa.decode(code[: len(code) - len(code) % isa.instruction_bytes])
            stores = micro_ops[micro_ops["kind"] == Kind.STORE]
            if (stores["rs1"] == _STACK_POINTER).any():
                return True
    return False
