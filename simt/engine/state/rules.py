"""The instruction set's rules, as compiled code reads them. `simt.target.isa.rules` says what they mean."""

from typing import Annotated

from simt.engine.native.layout import U8, Array, Struct

CSR_COUNT = 1 << 12
MAX_MATRIX_RANGES = 4


class AddressRange(Struct):
    start: int
    end: int


class RuleState(Struct):
    has_shared_space: bool
    lowest_lane_leads: bool
    any_lane_branches: bool
    split_always_pushes: bool
    spawn_skips_active: bool
    barrier_counts_cluster: bool
    core_shares_fcsr: bool
    leader_writes_csr: bool
    ignores_read_only_writes: bool
    physical_registers: int
    starting_mask: int
    turn_instructions: int
    devices: AddressRange  # in the shared space
    matrix_unit: Annotated[Array[AddressRange], MAX_MATRIX_RANGES]
    csr_roles: Array[U8]
