"""How programs are built for each core, and what the SDK is told about the machine."""

from dataclasses import dataclass
from pathlib import Path

from simt.support.paths import data_dir
from simt.target import addresses
from simt.target.config import Config
from simt.target.gemmini import GemminiSpec

SDK = data_dir("kernels") / "sdk"


@dataclass(frozen=True)
class BuildRecipe:
    stages: tuple[str, ...]  # of the toolchain, in order, from a source to an ELF
    flags: tuple[str, ...]
    runtime: Path  # a folder of sources
    link_script: Path


# By the config's `isa`. simt cannot compile for a core that has no row.
RECIPES = {
    "vortex": BuildRecipe(
        stages=("compile", "link"),
        flags=("--target=riscv32-unknown-elf", "-march=rv32imf", "-mabi=ilp32f"),
        runtime=SDK / "runtime",
        link_script=SDK / "link.ld",
    ),
}


def address_macros(stack_top: int) -> dict[str, str]:
    """The SDK's headers give these their usual names, which stay free in a source that includes none."""
    return {
        "__SIMT_SHARED_BASE": hex(addresses.SHARED_BASE),
        "__SIMT_ARGS_BASE": hex(addresses.ARGS_BASE),
        "__SIMT_STACK_TOP": hex(stack_top),
        "__SIMT_STACK_STRIDE": str(addresses.STACK_STRIDE),
        "__SIMT_CONSOLE_SLOTS": str(addresses.CONSOLE_SLOTS),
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
    return {name: str(value) for name, value in values.items()}


def link_symbols(config: Config, window_bytes: int) -> dict[str, int]:
    """The runtime is compiled once for each core, so what it cannot read from a CSR comes as symbols."""
    return {
        "__simt_console": addresses.SHARED_BASE + window_bytes,
        "__simt_cores_per_cluster": config["cores"],
        "__simt_barrier_cores": _barrier_cores(config),
    }


def _barrier_cores(config: Config) -> int:
    return int(config["cores"]) if config["barrier.scope"] == "cluster" else 1
