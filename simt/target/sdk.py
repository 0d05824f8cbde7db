"""How programs are built for each core, and what the SDK is told about the machine."""

from dataclasses import dataclass
from pathlib import Path

from simt.support.paths import data_dir
from simt.target import addresses
from simt.target.config import Config
from simt.target.gemmini import GemminiSpec
from simt.target.isa.rules import Rules

SDK = data_dir("kernels") / "sdk"

# As they lie, every four stacks start in one set of Muon's cache. Its runtime starts each of 16 lanes this
# much lower than the one before, which gives them a set each.
_STACK_SKEW = 64 - addresses.STACK_STRIDE % 64
MUON_STACK_BYTES = addresses.STACK_STRIDE - 15 * _STACK_SKEW


@dataclass(frozen=True)
class BuildRecipe:
    stages: tuple[str, ...]  # of the toolchain, in order, from sources to an ELF with branches as written
    reconverging_stages: tuple[str, ...]  # the same, with split, join and pred inserted
    flags: tuple[str, ...]
    include_dirs: tuple[Path, ...]
    runtime: Path  # a folder of sources
    link_script: Path
    has_libcxx: bool = False  # whether the headers of the bundled C++ library follow `include_dirs`


_MUON_STAGES = ("to_ir", "to_assembly", "assemble_muon", "link", "patch_muon")

# By the config's `isa`.
RECIPES = {
    "vortex": BuildRecipe(
        stages=("compile", "link"),
        reconverging_stages=("to_ir", "to_assembly", "edit_spills", "assemble", "link"),
        flags=("--target=riscv32-unknown-elf", "-march=rv32imf", "-mabi=ilp32f"),
        include_dirs=(SDK / "include",),
        runtime=SDK / "runtime",
        link_script=SDK / "link.ld",
    ),
    "muon": BuildRecipe(
        stages=_MUON_STAGES,
        reconverging_stages=_MUON_STAGES,
        flags=(
            "--target=riscv32-unknown-elf",
            "-march=rv32im_zfinx_zhinx",
            "-mabi=ilp32",
            "-mno-relax",
            "-O3",
        ),
        include_dirs=(SDK / "muon" / "include", SDK / "include"),
        runtime=SDK / "muon" / "runtime",
        link_script=SDK / "muon" / "link.ld",
        has_libcxx=True,
    ),
}


def address_macros(rules: Rules) -> dict[str, str]:
    """The SDK's headers give these their usual names, which stay free in a source that includes none."""
    common = {
        "__SIMT_ARGS_BASE": hex(addresses.ARGS_BASE),
        "__SIMT_STACK_TOP": hex(rules.stack_top),
        "__SIMT_STACK_STRIDE": str(addresses.STACK_STRIDE),
        "__SIMT_CONSOLE_SLOTS": str(addresses.CONSOLE_SLOTS),
    }
    if space := rules.shared_space:
        return common | {
            "__SIMT_MUON": "1",
            "__SIMT_STACK_SKEW": str(_STACK_SKEW),
            "__SIMT_SHARED_BASE": "0x0",
            "__SIMT_DEVICES_BASE": hex(space.devices),
            "__SIMT_DEVICE_BYTES": hex(space.device_bytes),
        }
    return common | {
        "__SIMT_SHARED_BASE": hex(addresses.SHARED_BASE),
        "__SIMT_GEMMINI_OFFSET": hex(addresses.GEMMINI_OFFSET),
        "__SIMT_GEMMINI_BYTES": hex(addresses.GEMMINI_BYTES),
    }


def machine_macros(config: Config, gemmini: GemminiSpec) -> dict[str, str]:
    values = {
        "NUM_CLUSTERS": config["clusters"],
        "NUM_CORES": config["cores"],
        "CORES_PER_CLUSTER": config["cores"],
        "NUM_WARPS": config["warps"],
        "NUM_THREADS": config["lanes"],
        "SMEM_SIZE": config["smem.size_kib"] * 1024,
        "SIMT_BARRIER_CORES": _barrier_cores(config),
        "SIMT_L1_BANKS": config["l1d.banks"],
        "SIMT_L1_LINE_BYTES": config["l1d.line_bytes"],
        "SIMT_L1_WAY_BYTES": config["l1d.size_kib"] * 1024 // config["l1d.ways"],
        f"SIMT_TENSOR_{config['tensor.style'].upper()}": 1,
        f"SIMT_TENSOR_{config['tensor.input'].upper()}": 1,
        "SIMT_GEMMINI_UNITS": gemmini.units,
        "SIMT_GEMMINI_DIM": gemmini.dim,
        "SIMT_GEMMINI_SECOND_DIM": gemmini.second_dim,
        "SIMT_GEMMINI_ELEMENT_BYTES": gemmini.element.size,
        "SIMT_GEMMINI_ACCUMULATOR_SIZE": gemmini.sums * gemmini.accumulator.size,
        "SIMT_GEMMINI_CISC": config["gemmini.cisc_generation"],
        **{f"SIMT_GEMMINI_TILE_{axis.upper()}": config[f"gemmini.tile_{axis}"] for axis in "mnk"},
    }
    if config["barrier.scope"] == "cluster":
        values["RADIANCE"] = 1
    if config["isa"] == "muon":  # its SDK defines NUM_WARPS, unless the source has
        values["__SIMT_NUM_WARPS"] = values.pop("NUM_WARPS")
        values["RADIANCE_DEVICE"] = 1
    return {name: str(value) for name, value in values.items()}


def link_symbols(config: Config, window_bytes: int) -> dict[str, int]:
    """The runtime is compiled once for each core, so what it cannot read from a CSR comes as symbols."""
    return {
        "__simt_console": addresses.SHARED_BASE + window_bytes,
        "__simt_cores_per_cluster": config["cores"],
        "__simt_barrier_cores": _barrier_cores(config),
        "__simt_cores": config["clusters"] * config["cores"],
        "__simt_last_barrier": config["barrier.ids"] - 1,
        "__simt_cache_bytes": config["l1d.size_kib"] * 1024,
        "__simt_line_bytes": config["l1d.line_bytes"],
    }


def _barrier_cores(config: Config) -> int:
    return int(config["cores"]) if config["barrier.scope"] == "cluster" else 1
