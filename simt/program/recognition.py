"""Tells which core a binary is for. Their ELF headers are alike, so only the code can say."""

import numpy as np

from simt.program.program import Program
from simt.support.errors import SimtError
from simt.target.config import Config
from simt.target.isa import Isa, Op, load_isa
from simt.target.isa.rules import Rules, isa_names, load_rules

_UNIT_BYTES = 8  # a whole number of instructions of any core
_SAMPLE_UNITS = 32
_SCRAP_BYTES = 16  # so little code can be legal by chance
# Code for one core is at most about half legal on the other.
_CODE_SHARE = 0.75


def is_code(data: bytes, isa: Isa) -> bool:
    """Whether `data` starts with instructions of `isa`. Zeros are padding."""
    units = np.frombuffer(data, "<u8", min(len(data) // _UNIT_BYTES, _SAMPLE_UNITS))
    units = units[units != 0]
    return len(units) > 0 and bool(np.mean(isa.decode(units.tobytes())["op"] != Op.ILLEGAL) >= _CODE_SHARE)


def is_for(program: Program, core: Rules) -> bool:
    segment = next(segment for segment in program.segments if program.entry in segment)
    offset = program.entry - segment.address
    start = segment.data[offset : offset + _UNIT_BYTES * _SAMPLE_UNITS]
    is_enough = len(start.rstrip(b"\0")) > _SCRAP_BYTES or program.entry == core.reset_address
    return is_enough and is_code(start, load_isa(tuple(core.extensions)))


def check_core(program: Program, config: Config) -> None:
    """Refuse a program that is plainly for another core than the config's."""
    own = load_rules(config["isa"])
    if is_for(program, own):
        return
    for other in map(load_rules, isa_names()):
        if is_for(program, other):
            raise SimtError(
                f"this is a {other.title} binary, and the config '{config.name}' has {own.title} cores",
                program.name,
                f"use --config {other.config}, or another machine with {other.title} cores",
            )
