"""Puts an instruction set's rules into the machine's state."""

from simt.engine.native.layout import U8, U32, Arena
from simt.engine.state.machine import EXPONENTIAL_ENTRIES, Machine
from simt.engine.state.rules import CSR_COUNT
from simt.target.isa.rules import Rules


def build_rules(arena: Arena, machine: Machine, rules: Rules) -> None:
    """The machine's shape, address map and cores must be there already."""
    state = machine.rules
    state.lowest_lane_leads = rules.leader == "lowest"
    state.any_lane_branches = rules.branch == "any"
    state.split_always_pushes = rules.split == "always"
    state.spawn_skips_active = rules.spawn == "idle"
    state.barrier_counts_cluster = rules.barrier_count == "cluster"
    state.core_shares_fcsr = rules.fcsr_scope == "core"
    state.leader_writes_csr = rules.csr_operand == "leader"
    state.ignores_read_only_writes = rules.read_only_write == "ignored"
    state.physical_registers = rules.physical_registers
    state.starting_mask = machine.all_lanes if rules.starting_lanes == "all" else 1
    state.turn_instructions = rules.turn_instructions
    machine.split_limit = rules.split_depth or max(machine.lanes - 1, 1)
    machine.exponentials = arena.array(U32, EXPONENTIAL_ENTRIES)
    _map_shared_space(machine, rules)

    state.csr_roles = arena.array(U8, CSR_COUNT)
    for number, role in rules.csrs.items():
        state.csr_roles[number] = role
    for index in range(machine.core_count):
        core = machine.cores[index]
        core.warps[0].mask = state.starting_mask
        core.csr_values = arena.array(U32, CSR_COUNT)
        for number, value in rules.csr_values.items():
            core.csr_values[number] = value


def _map_shared_space(machine: Machine, rules: Rules) -> None:
    """A separate space shows in the window: shared memory as it is, and its devices right behind."""
    machine.direct_bytes = machine.printing_end = machine.mapped_bytes
    if space := rules.shared_space:
        state = machine.rules
        state.has_shared_space = True
        device_bytes = space.device_bytes * (1 + machine.cores_per_cluster)
        state.devices.start, state.devices.end = space.devices, space.devices + device_bytes
        for index, (start, end) in enumerate(space.matrix_unit):
            state.matrix_unit[index].start, state.matrix_unit[index].end = start, end
        machine.direct_bytes = machine.shared_bytes
        machine.printing_end = machine.shared_bytes + space.device_bytes
        machine.mapped_bytes = machine.shared_bytes + device_bytes
