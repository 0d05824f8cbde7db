"""Machines of random shapes."""

VORTEX = ["radiance", "vortex", "virgo-flash", "virgo-fp16", "virgo-hopper"]
MUON = ["muon"]


def random_machine(rng, configs=VORTEX):
    config = rng.choice(configs)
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
