"""The steps from a source to assembly in which lanes part and meet as the hardware needs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from simt.support.errors import SimtError
from simt.target.target import Target
from simt.toolchain.backend import shell
from simt.toolchain.backend.allocation import allocate, registers_in_assembly
from simt.toolchain.backend.branches import reconverge as reconverge_branches
from simt.toolchain.backend.code import SP, ZERO, MachineFunction
from simt.toolchain.backend.core import FEWEST_REGISTERS, STANDARD_REGISTERS, CoreModel
from simt.toolchain.backend.debug_info import DebugWriter
from simt.toolchain.backend.entries import loop_with_several_entries, merge_loop_entries
from simt.toolchain.backend.flow import bypass_empty_blocks, reachable
from simt.toolchain.backend.frames import build_frame
from simt.toolchain.backend.launches import Launches
from simt.toolchain.backend.masks import forks_that_set_the_mask, functions_that_set_the_mask
from simt.toolchain.backend.mir import read_functions
from simt.toolchain.backend.muon_ir import for_muon
from simt.toolchain.backend.peepholes import simplify, widen_by_shifts
from simt.toolchain.backend.pointers import call_in_groups, copy_pointers
from simt.toolchain.backend.predicates import branch_on_flags
from simt.toolchain.backend.printing import print_function
from simt.toolchain.backend.selects import expand_selects
from simt.toolchain.backend.ssa import forget_unreachable_sources, instructions, leave_ssa, remove_unused
from simt.toolchain.backend.uniformity import Arguments, find_divergence
from simt.toolchain.compiling import compile_assembly
from simt.toolchain.tools import Tool, scratch_folder


def _llvm(*options: str) -> tuple[str, ...]:
    return tuple(word for option in options for word in ("-mllvm", option))


_LOCAL_VARIABLE = re.compile(r"^ +#dbg_.*\n", re.MULTILINE)  # the back end does not track where they are
_MUON = ("-march=rv32im_zfinx_zhinx_zicond", "-mabi=ilp32")
_VORTEX = ("-march=rv32imf_zicond", "-mabi=ilp32f")
_OPTIMISING = (
    *("-fconvergent-functions", "-fno-jump-tables", "-fno-optimize-sibling-calls"),
    *("-fno-vectorize", "-fno-slp-vectorize", "-emit-llvm"),
    # These copy code into both arms of a branch, so lanes that the source brings together would stay apart.
    *_llvm("-opt-disable=jump-threading,simple-loop-unswitch,dfa-jump-threading,callsite-splitting"),
    *_llvm("-simplifycfg-max-small-block-size=-1"),  # at 0, it still skips a block that only tests a flag
)
_OPTIMISING_FOR_MUON = (
    *("-D_Float16=__bf16", "-Xclang", "-fbfloat16-excess-precision=none"),
    "-msmall-data-limit=8",  # small variables stay out from between the arrays
    *_llvm("-disable-loop-idiom-all"),  # a loop of word stores must not become one of bytes
)
_SELECTING = (
    *("--target=riscv32-unknown-elf", "-O3", "-Xclang", "-disable-llvm-passes", "-w"),
    *("-ffunction-sections", "-fdata-sections", "-fno-integrated-as", "-fverbose-asm"),
    *_llvm("-disable-early-taildup"),
    *_llvm("-riscv-enable-global-merge=false"),  # merged variables would be in the code and not in the data
)


def to_ir(compiler: Tool, flags: Sequence[str], source: Path, target: Target) -> str:
    """The optimised LLVM IR of a C or C++ source."""
    machine = (*_MUON, *_OPTIMISING_FOR_MUON) if _is_muon(target) else _VORTEX
    module = compile_assembly(compiler, [*flags, *machine, *_OPTIMISING], source)
    return _LOCAL_VARIABLE.sub("", module)


def to_assembly(
    compiler: Tool,
    modules: Mapping[Path, str],
    target: Target,
    *,
    reconverge: bool = True,
    library: bool = False,
    other_text: str = "",
) -> dict[Path, str]:
    """The assembly of each of a program's modules. `other_text` is that of its assembly sources.

    A library knows nothing of its callers, so it keeps to the registers and the stack that any may spare.
    """
    launches = Launches([] if library else list(modules.values()), other_text)
    core = core_for(target, launches)
    if library:
        core = replace(core, budget=min(core.budget, STANDARD_REGISTERS), split_depth=0)
    generator = Generator(compiler, core, launches, reconverge)
    assembly = {source: generator.module(source, module) for source, module in modules.items()}
    if core.is_muon and len(generator.used) > core.budget:
        raise _too_many_registers(len(generator.used), core, launches.busy_warps(target.warps))
    return assembly


def core_for(target: Target, launches: Launches) -> CoreModel:
    table, roles = target.isa.table, target.rules.csr_roles()
    if not _is_muon(target):
        # Vortex's split needs its token mended when the halves of a warp part, so a pred costs no more.
        return CoreModel(False, table, roles, target.lanes, STANDARD_REGISTERS, split_depth=0)
    budget = min(
        len(table.registers) - 1, launches.register_budget(target.rules.physical_registers, target.warps)
    )
    # How deep hand-written splits go is not known, so the stack is left to them.
    core = CoreModel(
        True, table, roles, target.lanes, budget, 0 if launches.splits_by_hand else target.rules.split_depth
    )
    if budget < FEWEST_REGISTERS:
        raise _too_many_registers(FEWEST_REGISTERS, core, launches.busy_warps(target.warps))
    return core


class Generator:
    def __init__(self, compiler: Tool, core: CoreModel, launches: Launches, reconverges: bool) -> None:
        self.used = {SP}  # the registers that the code names
        self._compiler, self._core, self._launches, self._reconverges = compiler, core, launches, reconverges

    def module(self, source: Path, module: str) -> str:
        core = self._core
        try:
            module = for_muon(module) if core.is_muon else module
            bodies = {}
            functions = list(read_functions(self._select(module, *_llvm("-stop-before=livevars")), core))
            rest = self._select(shell.emptied(module))
            debug = DebugWriter(str(source), shell.files_numbered(rest))
            mask_setters = functions_that_set_the_mask(functions)
            for function in functions:
                self._lower(function, mask_setters)
                bodies[function.name.removeprefix("\1")] = print_function(function, core, debug)
        except SimtError as error:
            raise SimtError(error.cause, error.place or str(source), error.cure) from None
        rest = shell.with_arrays_on_lines(rest) if core.is_muon else rest
        return debug.around(shell.filled(rest, bodies, instruction_bytes=8 if core.is_muon else 4))

    def _select(self, module: str, *flags: str) -> str:
        with scratch_folder() as scratch:
            (file := scratch / "module.ll").write_text(module, encoding="utf-8")
            machine = _MUON if self._core.is_muon else _VORTEX
            try:
                return compile_assembly(self._compiler, [*_SELECTING, *machine, *flags], file)
            except SimtError as error:
                raise SimtError(error.cause, cure="check the constraints of its inline assembly") from None

    def _lower(self, function: MachineFunction, mask_setters: set[str]) -> None:
        core = self._core
        forget_unreachable_sources(function)
        widen_by_shifts(function)
        simplify(function, core)
        expand_selects(function)
        simplify(function, core)
        if self._reconverges:
            _insert_control_flow(function, core, self._launches.arguments(function.name), mask_setters)
        else:
            leave_ssa(function, core)
        build_frame(function, core, scratch=allocate(function, core))
        order = reachable(function)
        self.used |= {each for i in instructions(order) for each in i.outputs} | registers_in_assembly(
            order, core
        )
        self.used.discard(ZERO)


def _insert_control_flow(
    function: MachineFunction, core: CoreModel, arguments: Arguments, mask_setters: set[str]
) -> None:
    order = reachable(function)
    pointers = copy_pointers(function)
    # Which values are uniform is only worked out where each loop has one entry.
    is_tangled = bool(loop_with_several_entries(function))
    varying = set(instructions(order)) if is_tangled else find_divergence(function, core, arguments)
    by_hand = forks_that_set_the_mask(order, mask_setters)
    for block in order:
        block.diverges = block.branch in varying and block not in by_hand
    calls = {call for call, copy in pointers.items() if copy in varying}
    branch_on_flags(function)
    simplify(function, core)
    leave_ssa(function, core)
    call_in_groups(function, core, calls)
    bypass_empty_blocks(function)
    merge_loop_entries(function)
    reconverge_branches(function, core)
    remove_unused(reachable(function))


def _is_muon(target: Target) -> bool:
    return target.rules.shared_space is not None


def _too_many_registers(needed: int, core: CoreModel, warps: int) -> SimtError:
    return SimtError(
        f"the program needs {needed} registers a warp, and {warps} warps on a core get {core.budget} each",
        cure="give mu_schedule a smaller constant number of warps, or name fewer registers in assembly",
    )
