"""Every config key, and the rules that tie keys together. `configs/radiance.toml` sets them all."""

from simt._config.keys import Choice, Integer, Key, Rule

KEYS: dict[str, Key] = {
    "isa": Choice(("vortex",), "Instruction set"),
    "clusters": Integer(1, 16, "Clusters"),
    "cores": Integer(1, 16, "Cores in each cluster"),
    "warps": Integer(1, 32, "Warps in each core"),
    "lanes": Integer(1, 32, "Lanes in each warp"),
    "tensor.style": Choice(("none", "hmma", "wgmma"), "Tensor core: none, Volta-style or Hopper-style"),
    "smem.size_kib": Integer(1, 4096, "Shared memory in each cluster"),
    "smem.window_kib": Integer(1, 8192, "Addresses from 0xff000000 that bypass the L1", power_of_two=True),
    "barrier.scope": Choice(("cluster", "core"), "Which warps a barrier joins"),
}

RULES: list[Rule] = [
    Rule(
        ("smem.size_kib", "smem.window_kib"),
        lambda size, window: size <= window,
        "shared memory must fit in its window",
    ),
]
