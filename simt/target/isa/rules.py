"""All in which two cores differ besides their encodings. The files in `isa/rules/` give the values."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated

from simt.support.errors import SimtError
from simt.support.paths import data_dir
from simt.target.isa.choices import (
    CSR_COUNT,
    MAX_MATRIX_RANGES,
    MAX_SPLITS,
    BarrierCount,
    BranchRule,
    CsrOperand,
    CsrRole,
    FcsrScope,
    Leader,
    ReadOnlyWrite,
    SpawnRule,
    SplitRule,
    StartingLanes,
    VerdictRule,
)
from simt.target.keys import Integer
from simt.target.records import read_record

_Word = Annotated[int, Integer(0, 2**32 - 1, "an address, a size or a register's value")]
_Csr = Annotated[int, Integer(0, CSR_COUNT - 1, "a CSR's number")]


@dataclass(frozen=True)
class SharedSpace:
    """A separate address space that starts with shared memory, and has its own loads and stores."""

    devices: _Word  # the address of the print buffer, which one block of registers for each core follows
    device_bytes: _Word  # the size of each of these
    matrix_unit: Annotated[Sequence[tuple[_Word, _Word]], MAX_MATRIX_RANGES]  # each range's start and end


@dataclass(frozen=True)
class Rules:
    title: str
    config: str  # the built-in machine to suggest for such a binary
    extensions: Sequence[str]
    illegal_cure: str

    reset_address: _Word  # for programs whose file gives no entry point
    starting_lanes: StartingLanes
    leader: Leader
    branch: BranchRule
    reconverges: bool  # simt may run both sides of a branch that has no split
    split: SplitRule
    split_depth: Annotated[int, Integer(0, MAX_SPLITS, "0 for one fewer than the lanes")]
    spawn: SpawnRule
    barrier_count: BarrierCount
    verdict: VerdictRule
    fcsr_scope: FcsrScope
    csr_operand: CsrOperand
    read_only_write: ReadOnlyWrite
    physical_registers: Annotated[int, Integer(0, 2**16, "shared by a core's warps; 0 for no limit")]
    turn_instructions: Annotated[int, Integer(1, 2**16, "for which a warp runs at a time, if not timed")]
    stack_top: _Word  # hart 0's, in the core's usual runtime
    has_vortex_defects: bool  # the sanitizer notes where they would change a result
    csrs: Mapping[CsrRole, Sequence[_Csr | tuple[_Csr, _Csr]]]  # numbers, or the first and last of a run
    csr_values: Mapping[_Csr, _Word]  # at reset, where not 0
    shared_space: SharedSpace | None = None  # None: shared memory is a window in the one address space

    def csr_roles(self) -> dict[int, CsrRole]:
        return {
            number: role
            for role, entries in self.csrs.items()
            for entry in entries
            for number in (range(entry[0], entry[1] + 1) if isinstance(entry, tuple) else [entry])
        }


def isa_names() -> list[str]:
    return sorted(path.stem for path in (data_dir("isa") / "rules").glob("*.toml"))


@cache
def load_rules(name: str) -> Rules:
    """The rules that a config's `isa` names."""
    return read_rules(data_dir("isa") / "rules" / f"{name}.toml")


def read_rules(path: Path) -> Rules:
    try:
        file = tomllib.loads(path.read_text(encoding="utf-8"))
    except tomllib.TOMLDecodeError as error:
        raise SimtError(f"the rules are not valid TOML: {error}", str(path), "correct that line") from None
    return read_record(Rules, file, str(path))
