"""What the code generator needs to know of a core, and of the registers that a warp may use."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from simt.target.isa.choices import CsrRole
from simt.target.isa.table import Encodings
from simt.toolchain.backend.code import FIRST_FLOAT, RA

# In the order in which a budget buys them. sp is not among them, and takes one place of the budget.
_ALWAYS = (*range(10, 18), 5, 6, 7, RA)
_GP_AND_TP = (3, 4)  # start-up code writes them on Muon, and nothing reads them
_TEMPORARIES = tuple(range(28, 32))
_SAVED = (8, 9, *range(18, 28))
_MORE_TEMPORARIES = (*range(32, 48), *range(96, 128))
_MORE_SAVED = tuple(range(48, 96))
FEWEST_REGISTERS = len(_ALWAYS) + len(_GP_AND_TP) + 1
STANDARD_REGISTERS = 31


@dataclass(frozen=True)
class CoreModel:
    is_muon: bool
    table: Encodings
    csr_roles: Mapping[int, CsrRole]
    lanes: int
    budget: int  # of integer registers, for each warp
    split_depth: int  # the entries of the divergence stack that inserted code may take

    @property
    def names(self) -> tuple[str, ...]:
        """Of the registers."""
        return self.table.registers

    def fits(self, immediate: object) -> bool:
        """Whether an instruction can hold this constant."""
        if self.is_muon:
            return isinstance(immediate, int | str)
        return isinstance(immediate, int) and -2048 <= immediate < 2048

    def is_float(self, register: int) -> bool:
        return not self.is_muon and FIRST_FLOAT <= register < len(self.names)

    @cached_property
    def saved(self) -> frozenset[int]:
        """The registers that a call leaves as they were."""
        further = _MORE_SAVED if self.is_muon else [FIRST_FLOAT + each for each in _SAVED]
        return frozenset((*_SAVED, *further))

    @cached_property
    def integers(self) -> tuple[int, ...]:
        """Those that may be allocated, with the ones last that a function would have to save."""
        if self.is_muon:
            offered = (*_ALWAYS, *_GP_AND_TP, *_TEMPORARIES, *_SAVED, *_MORE_TEMPORARIES, *_MORE_SAVED)
        else:
            offered = (*_ALWAYS, *_TEMPORARIES, *_SAVED)
        return tuple(sorted(offered[: self.budget - 1], key=lambda each: each in self.saved or each == RA))

    @cached_property
    def floats(self) -> tuple[int, ...]:
        return tuple(sorted(filter(self.is_float, range(len(self.names))), key=self.saved.__contains__))

    @cached_property
    def clobbered(self) -> frozenset[int]:
        """The registers that a call may change."""
        return frozenset(self.integers + self.floats) - self.saved

    @cached_property
    def numbers(self) -> dict[str, int]:
        """Every spelling of a register."""
        plain = {
            f"f{each - FIRST_FLOAT}" if self.is_float(each) else f"x{each}": each
            for each in range(len(self.names))
        }
        return plain | {name: each for each, name in enumerate(self.names)}
