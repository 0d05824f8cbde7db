"""A machine as a program sees it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from simt.target.addresses import PRINT_BUFFER_BYTES
from simt.target.config import Config
from simt.target.gemmini import GemminiSpec, gemmini_of
from simt.target.isa import Isa, isa_for
from simt.target.isa.rules import Rules, load_rules
from simt.target.sdk import RECIPES, BuildRecipe, address_macros, link_symbols, machine_macros


@dataclass(frozen=True)
class Target:
    isa: Isa
    rules: Rules
    gemmini: GemminiSpec
    warps: int
    lanes: int

    # The part of the address map that the config decides. Each size counts from SHARED_BASE.
    shared_bytes: int
    mapped_bytes: int  # shared memory and, as far as the window has room, the print buffer
    window_bytes: int

    recipe: BuildRecipe
    address_macros: Mapping[str, str]  # for the runtime too
    machine_macros: Mapping[str, str]
    link_symbols: Mapping[str, int]


@lru_cache(maxsize=64)
def target_for(config: Config) -> Target:
    rules, gemmini = load_rules(config["isa"]), gemmini_of(config)
    shared_bytes, window_bytes = config["smem.size_kib"] * 1024, config["smem.window_kib"] * 1024
    return Target(
        isa=isa_for(config),
        rules=rules,
        gemmini=gemmini,
        warps=config["warps"],
        lanes=config["lanes"],
        shared_bytes=shared_bytes,
        mapped_bytes=min(shared_bytes + PRINT_BUFFER_BYTES * config["cores"], window_bytes),
        window_bytes=window_bytes,
        recipe=RECIPES[config["isa"]],
        address_macros=address_macros(rules),
        machine_macros=machine_macros(config, gemmini),
        link_symbols=link_symbols(config, window_bytes),
    )
