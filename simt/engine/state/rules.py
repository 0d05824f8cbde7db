"""The instruction set's rules, as compiled code reads them. `simt.target.isa.rules` says what they mean."""

from typing import Annotated

from simt.engine.native.layout import U8, Array, Struct
from simt.target.isa.choices import MAX_MATRIX_RANGES


class AddressRange(Struct):
    start: int
    end: int


class RuleState(Struct):
    has_shared_space: bool
    leader: U8
    branch: U8
    split: U8
    spawn: U8
    barrier_count: U8
    fcsr_scope: U8
    csr_operand: U8
    read_only_write: U8
    physical_registers: int
    starting_mask: int
    turn_instructions: int
    devices: AddressRange  # in the shared space
    matrix_unit: Annotated[Array[AddressRange], MAX_MATRIX_RANGES]
    csr_roles: Array[U8]
