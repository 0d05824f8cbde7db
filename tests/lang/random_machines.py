"""Vortex-family machines of random shapes."""

CONFIGS = ["radiance", "vortex", "virgo-flash", "virgo-fp16", "virgo-hopper"]


def random_machine(rng):
    config = rng.choice(CONFIGS)
    settings = {
        "cores": rng.choice([1, 2, 4]),
        "warps": rng.choice([1, 2, 4, 8]),
        "clusters": rng.randint(1, 2),
    }
    if config == "vortex":
        settings["lanes"] = rng.choice([1, 2, 4, 8, 16, 32])
    elif config == "radiance":
        settings["lanes"] = rng.choice([8, 32])
    return {"config": config, "settings": settings}
