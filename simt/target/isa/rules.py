"""All in which two cores differ besides their encodings. The files in `isa/rules/` give the values."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

from simt.support.paths import data_dir
from simt.target.isa.csr_roles import CsrRole


@dataclass(frozen=True)
class SharedSpace:
    """A separate address space that starts with shared memory, and has its own loads and stores."""

    devices: int  # the address of the print buffer, which one block of registers for each core follows
    device_bytes: int  # the size of each of these
    matrix_unit: Sequence[Sequence[int]]  # the start and end of each range that belongs to it


@dataclass(frozen=True)
class Rules:
    title: str
    config: str  # the built-in machine to suggest for such a binary
    extensions: Sequence[str]
    illegal_cure: str

    reset_address: int  # for programs whose file gives no entry point
    starting_lanes: Literal["first", "all"]  # of a warp at reset or after wspawn
    leader: Literal["highest", "lowest"]  # the active lane that supplies a scalar operand
    branch: Literal["leader", "any"]  # whose condition takes the warp
    reconverges: bool  # simt may run both sides of a branch that has no split
    split: Literal["token", "always"]  # push only if lanes part, and tell join so in a register; or always
    split_depth: int  # 0 for one fewer than the lanes
    spawn: Literal["others", "idle"]  # wspawn starts all warps but its own, or those that are not running
    barrier_count: Literal["each-core", "cluster"]  # where a barrier's count of warps applies
    verdict: Literal["gp", "tohost"]  # a program's status is in gp as `_exit` ends, or has an instruction
    fcsr_scope: Literal["warp", "core"]
    csr_operand: Literal["packet", "leader"]  # each group of `sfu.lanes` writes its first lane's, or not
    read_only_write: Literal["fault", "ignored"]
    physical_registers: int  # that a core's warps share, each taken by a first write; 0 for no limit
    turn_instructions: int  # for which a warp runs at a time in a functional run
    stack_top: int  # hart 0's, in the core's usual runtime
    has_vortex_defects: bool  # the sanitizer notes where they would change a result
    csrs: Mapping[int, CsrRole]
    csr_values: Mapping[int, int]  # at reset, where not 0
    shared_space: SharedSpace | None = None  # None: shared memory is a window in the one address space


def isa_names() -> list[str]:
    return sorted(path.stem for path in (data_dir("isa") / "rules").glob("*.toml"))


@cache
def load_rules(name: str) -> Rules:
    """The rules that a config's `isa` names."""
    file = tomllib.loads((data_dir("isa") / "rules" / f"{name}.toml").read_text(encoding="utf-8"))
    file["csrs"] = {
        number: CsrRole[role.upper()]
        for role, entries in file["csrs"].items()
        for entry in entries
        for number in (range(entry[0], entry[1] + 1) if isinstance(entry, list) else [entry])
    }
    file["csr_values"] = {int(number, 16): value for number, value in file["csr_values"].items()}
    if "shared_space" in file:
        file["shared_space"] = SharedSpace(**file["shared_space"])
    return Rules(**file)
