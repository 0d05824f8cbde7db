"""What the Gemmini units did, and what was wrong with the commands that they were sent."""

from typing import Any

from simt.engine.host.endings.mx import MX_COMMAND_PROBLEMS, MX_PROBLEMS, MX_RACES
from simt.engine.host.places import describe_moment
from simt.engine.state.gemmini import (
    CISC_QUEUE,
    COMMAND_QUEUE,
    INBOX_RING,
    NO_WORD,
    Command,
    Complaint,
)
from simt.engine.state.gemmini_codes import TOLERATED, Funct, Misuse, Role
from simt.engine.state.machine import Machine
from simt.program import Program

_WAIT = "wait for the unit (simt_gemmini_wait) before sending more"

# What is wrong, and the cure.
PROBLEMS = {
    Misuse.QUEUE_FULL: (
        f"found the queue of {COMMAND_QUEUE} commands full; its sender stalled, where the RTL would assert",
        _WAIT,
    ),
    Misuse.UNCOUNTED_LOOP: (
        "ended while the count of running loops was 0; it stayed 0, where the RTL would assert",
        "send CISC opcode 2 before each loop that is sent through the registers",
    ),
    Misuse.ZERO_STORE_SCALE: (
        "multiplies what it stores by 0.0, the store scale after reset",
        "send config_st with a scale of 1.0 first",
    ),
    Misuse.NO_SUCH_UNIT: (
        "is dropped, since the cluster has no such unit",
        "clear the word's bits 7:5, or raise gemmini.units",
    ),
    Misuse.UNSET_LOOP_FIELD: (
        "needs funct {first}, which its slot has never been sent; it used 0, where the RTL has no value",
        "send addresses and strides before every loop, since loops use two slots in turn",
    ),
    Misuse.BAD_REGISTER: (
        "has no register for this access to {first:#010x}",
        "use whole words: store to offsets 0x00 and 0x10 to 0x1c; load from 0x20 and, in generation 3, 0x28",
    ),
    Misuse.UNSUPPORTED_FUNCT: (
        "is not supported",
        "use the commands that docs/reference/matrix-units.md lists",
    ),
    Misuse.UNSUPPORTED_OPTION: (
        "uses an option that this unit lacks",
        "avoid pooling, normalisation, pixel repeats, residual adds, load state 3 and, in fp16, raw reads",
    ),
    Misuse.UNDEFINED_OPCODE: (
        "is not defined in generation {generation}",
        "set gemmini.cisc_generation to the one that the program was written for",
    ),
    Misuse.CISC_OVERFLOW: ("overflows the CISC queue, which holds {cisc_queue} words", _WAIT),
    Misuse.SENDERS_OVERFLOW: (f"overflows the queue: {INBOX_RING} commands are on their way to it", _WAIT),
    Misuse.LOAD_NOT_CONFIGURED: (
        "uses load state {first}, which has no value after reset",
        "send config_ld for that state first",
    ),
    Misuse.EXECUTE_NOT_CONFIGURED: (
        "uses the row steps and transposes, which have no value after reset",
        "send config_ex first",
    ),
    Misuse.BOTH_TRANSPOSED: ("transposes both A and B", "the array has one transposer: transpose only one"),
    Misuse.NO_PRELOAD: (
        "has no preload to say where its result goes",
        "send a preload before every compute; its weights may be 0xffffffff",
    ),
    Misuse.BAD_SHAPE: (
        "is malformed: {role} must have 1 to {first} rows and 1 to {last} columns",
        "split it into several commands",
    ),
    Misuse.WRONG_SPACE: (
        "is malformed: {role} cannot be there",
        "the array reads the scratchpad and writes the accumulator (bit 31); a load needs one of the two",
    ),
    Misuse.OUTSIDE_SCRATCHPAD: (
        "puts {role} in rows {first} to {last}, outside the scratchpad's {scratchpad_rows}",
        "a row is {row_bytes} bytes of shared memory: check the row or region, or raise smem.size_kib",
    ),
    Misuse.OUTSIDE_ACCUMULATOR: (
        "puts {role} in rows {first} to {last}, outside the accumulator's {accumulator_rows}",
        "use a smaller tile, or raise gemmini.accumulator_kib",
    ),
    Misuse.MISALIGNED_MEMORY: (
        "is misaligned: it starts at {first:#010x} with a stride of {last} bytes",
        "make both multiples of the element's size; config_ld and config_st take strides in bytes",
    ),
    Misuse.OUTSIDE_MEMORY: (
        "reaches from {first:#010x} to {last:#010x}, which is not all global memory",
        "check the address and the stride; shared memory is named by scratchpad rows",
    ),
    Misuse.BAD_BOUNDS: (
        "is malformed: I, J, K are {bounds} blocks, less {padding} elements of padding",
        "send loop_bounds before every loop, with at least one block and less than a block of padding",
    ),
    Misuse.NO_STAGES: ("skips all five stages, which hangs the hardware", "clear one of rs2's bits 3 to 7"),
}

_NOTE_KINDS = {
    Misuse.QUEUE_FULL: "gemmini-queue-overflow",
    Misuse.UNCOUNTED_LOOP: "gemmini-uncounted-loop",
    Misuse.ZERO_STORE_SCALE: "gemmini-zero-scale",
    Misuse.NO_SUCH_UNIT: "gemmini-no-such-unit",
    Misuse.UNSET_LOOP_FIELD: "gemmini-unset-loop-field",
    **{problem: problem.name.lower().replace("_", "-") for problem in MX_PROBLEMS},
}
_CONFIG_NAMES = ("config_ex", "config_ld", "config_st", "config_norm")
_OF_OTHER_GENERATIONS = (Misuse.OUTSIDE_SCRATCHPAD, Misuse.UNSET_LOOP_FIELD)  # what their words can cause
_OF_WHOLE_WORD = (Misuse.UNDEFINED_OPCODE, Misuse.CISC_OVERFLOW, Misuse.NO_SUCH_UNIT)


def _block(descriptor: int) -> str:
    local = descriptor & 0xFFFFFFFF
    if local == 0xFFFFFFFF:
        return "nowhere"
    space = "accumulator" if local >> 31 else "scratchpad"
    return f"{descriptor >> 48} x {descriptor >> 32 & 0xFFFF} at {space} row {local & 0x3FFFFFF}"


def _fields(funct: int, rs1: int, rs2: int) -> str:
    match funct:
        case Funct.MVIN | Funct.MVIN2 | Funct.MVIN3:
            return f"from {rs1:#010x} to {_block(rs2)}"
        case Funct.MVOUT:
            return f"from {_block(rs2)} to {rs1:#010x}"
        case Funct.MVOUT_SPAD:
            return f"from {_block(rs2)} to scratchpad row {rs1 & 0xFFFFFFFF}, step {rs1 >> 32}"
        case Funct.PRELOAD:
            return f"B {_block(rs1)}, C {_block(rs2)}"
        case Funct.COMPUTE_PRELOADED | Funct.COMPUTE_ACCUMULATED:
            return f"A {_block(rs1)}, D {_block(rs2)}"
    return f"rs1 {rs1:#x}, rs2 {rs2:#x}"


def _describe_word(word: int) -> str:
    return f"CISC word {word:#010x} (opcode {word & 0x1F}, arguments {word >> 8:#x})"


def describe_command(command: Command) -> str:
    rs1, rs2 = command.rs1 % (1 << 64), command.rs2 % (1 << 64)
    names = {funct.value: funct.name.lower() for funct in Funct} | {Funct.CONFIG: _CONFIG_NAMES[rs1 & 3]}
    text = (
        f"{names.get(command.funct, 'command')} (funct {command.funct}, {_fields(command.funct, rs1, rs2)})"
    )
    text += " of a loop" * command.is_from_loop
    return text if command.word == NO_WORD else f"{text} from {_describe_word(command.word)}"


def _triple(fields: int) -> str:
    return ", ".join(str(fields >> shift & 0xFFFF) for shift in (0, 16, 32))


def describe_problem(machine: Machine, problem: Misuse) -> tuple[str, str]:
    """The cause and the cure of the first case."""
    complaint: Complaint = machine.gemmini_complaints[problem]
    unit = machine.clusters[0].gemminis.units[complaint.unit]
    role = Role(complaint.role)
    values = {
        "first": complaint.first,
        "last": complaint.last,
        "address": complaint.first % (1 << 64),
        "role": f"the {role.name.lower()}" if role in (Role.SOURCE, Role.DESTINATION) else role.name,
        "bounds": _triple(complaint.first),
        "padding": _triple(complaint.last),
        "cisc_queue": 0 if unit.generation == 1 else CISC_QUEUE,
        **{
            name: getattr(unit, name)
            for name in ("generation", "row_bytes", "scratchpad_rows", "accumulator_rows")
        },
    }
    if problem in MX_PROBLEMS:
        what, cure = MX_PROBLEMS[problem]
        return f"MX unit: {what.format(**values)}", cure
    subject = f"Gemmini unit {complaint.first if problem == Misuse.NO_SUCH_UNIT else complaint.unit}"
    if unit.is_mx:
        subject = "MX unit"
    if problem in _OF_WHOLE_WORD:
        subject += f": {_describe_word(complaint.command.word)}"
    elif problem != Misuse.BAD_REGISTER:
        subject += f": {describe_command(complaint.command)}"
    what, cure = (PROBLEMS | MX_COMMAND_PROBLEMS if unit.is_mx else PROBLEMS)[problem]
    if complaint.command.word != NO_WORD and problem in _OF_OTHER_GENERATIONS and not unit.is_mx:
        cure = f"see that the program is for gemmini.cisc_generation = {unit.generation}. If it is, {cure}"
    return f"{subject} {what.format(**values)}", cure.format(**values)


def gemmini_reports(machine: Machine, program: Program, strict: bool) -> list[dict[str, Any]]:
    """One for each kind of problem that did not stop the run."""
    reports = []
    for problem in sorted(TOLERATED - MX_RACES if machine.is_sanitized else TOLERATED):
        complaint = machine.gemmini_complaints[problem]
        if complaint.count:
            command = complaint.command
            cause, cure = describe_problem(machine, problem)
            cycle = None if machine.is_functional else complaint.cycle
            place = describe_moment(program, cycle, command.core, command.warp, command.pc)
            others = f", and {complaint.count - 1:,} more" if complaint.count > 1 else ""
            message = f"{cause} ({place}{others}): {cure}" + "; --no-strict makes this a note" * strict
            reports.append({"kind": _NOTE_KINDS[problem], "pc": command.pc, "message": message})
    return reports
