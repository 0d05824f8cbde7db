"""Machines that nobody would build."""

import random

import simt
from simt.target.config import load_config
from simt.target.config.schema import KEYS
from simt.target.keys import Choice, Flag


def extremes(name):
    key = KEYS[name]
    if isinstance(key, Flag):
        return False, True
    return key.choices if isinstance(key, Choice) else (key.low, key.high)


def odd_config(base, seed, keys, shapes):
    """Some keys at an end of their range, or at a small value."""
    rng = random.Random(seed)
    while True:
        settings = {key: rng.choice(values) for key, values in shapes.items()}
        for key in rng.sample(keys, rng.choice([3, 10, 30])):
            small = [value for value in (2, 3, 4, 32, 64) if KEYS[key].parse(value) is not None]
            ends = extremes(key)[: 1 if key.endswith(("_cycles", "_clocks")) else None]  # long ones are slow
            settings[key] = rng.choice([*ends * 3, *small])
        try:
            return load_config(base, settings)
        except simt.SimtError:
            continue  # the values break a rule
