"""Puts an instruction set's rules into the machine's state."""

from simt.engine.native.layout import U8, U32, Arena
from simt.engine.state.machine import POWER_PLACES, POWER_STEP_BITS, Machine
from simt.target.isa.choices import CSR_COUNT, StartingLanes
from simt.target.isa.rules import Rules


def build_rules(arena: Arena, machine: Machine, rules: Rules) -> None:
    """The machine's shape, address map and cores must be there already."""
    state = machine.rules
    state.leader = rules.leader
    state.branch = rules.branch
    state.split = rules.split
    state.spawn = rules.spawn
    state.barrier_count = rules.barrier_count
    state.fcsr_scope = rules.fcsr_scope
    state.csr_operand = rules.csr_operand
    state.read_only_write = rules.read_only_write
    state.physical_registers = rules.physical_registers
    state.starting_mask = machine.all_lanes if rules.starting_lanes is StartingLanes.ALL else 1
    state.turn_instructions = rules.turn_instructions
    machine.split_limit = rules.split_depth or max(machine.lanes - 1, 1)
    _build_powers_of_two(arena, machine)
    _map_shared_space(machine, rules)

    state.csr_roles = arena.array(U8, CSR_COUNT)
    for number, role in rules.csr_roles().items():
        state.csr_roles[number] = role
    for index in range(machine.core_count):
        core = machine.cores[index]
        core.warps[0].mask = state.starting_mask
        core.csr_values = arena.array(U32, CSR_COUNT)
        for number, value in rules.csr_values.items():
            core.csr_values[number] = value


def _build_powers_of_two(arena: Arena, machine: Machine) -> None:
    steps, one = 1 << POWER_STEP_BITS, 1 << POWER_PLACES
    machine.powers_of_two = arena.array(U32, steps + 1)
    for step in range(steps + 1):
        machine.powers_of_two[step] = min(round(2 ** (step / steps) * one), 2 * one - 1)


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
