"""Whatever a program sends to the MX unit, the run ends, and cleanly or with a fault that has a cure."""

import random

import pytest

from kernels.mx.hosts.unit import BF16
from tests.engine.mx.test_mx import CISC, HOST, STORE, WAIT, WINDOW, A, B, command, counters, formats, play

SCRIPTS = 8


def plausible(draw, format):
    pick = draw.choice
    bounds = pick((2, 3, 4)), 4, pick((1, 2, 4))
    block = pick((1, 16)) << 48 | pick((3, 16, 32)) << 32 | draw.randrange(8160)
    stages = pick((0x2E0, 0x2B8, 0x238, 0x278, 0x220, 0x2F0))
    loop = command(9, 0, bounds[2] << 32 | bounds[1] << 16 | bounds[0]) + command(10, HOST + A, HOST + B)
    loop += command(24, draw.randrange(4096), draw.randrange(4096, 8193))
    loop += command(8, pick((0, 1)), draw.randrange(4096) << 32 | stages)
    window = [(WINDOW, 0x40000 + 32 * draw.randrange(8000), A)] * 5
    return pick(
        (
            *[loop] * 4,
            formats(format, format, pick((format, BF16))),
            counters(*bounds, draw.randrange(1, 4)),
            command(0, pick((0, 16)) << 16 | pick((1, 9)), draw.randrange(300)),
            command(0, 2, draw.randrange(300)),
            command(pick((1, 2, 3)), HOST + A + draw.randrange(99), block),
            [(STORE, CISC, pick((8, 2) if format else (8, 2, 10, 1)) | 15 << 16)],
            formats(format, format, format) + WAIT + window,
            WAIT,
        )
    )


def damaged(draw, steps):
    """One bit of an argument flips, or the whole of it changes."""
    steps = list(steps)
    index = draw.randrange(len(steps))
    kind, address, value = steps[index]
    if kind == STORE:
        value = draw.choice((int(value) ^ 1 << draw.randrange(32), draw.getrandbits(32), 0xFFFFFFFF, 0))
    steps[index] = kind, address, value
    return steps


def script_of(seed):
    draw, format = random.Random(seed), seed % 3
    script = formats(format, format, BF16) + counters(2, 4, 1) + command(0, 1) + command(0, 9)
    for _ in range(12):
        steps = plausible(draw, format)
        script += damaged(draw, steps) if draw.random() < 0.1 else steps
    return script + WAIT


@pytest.mark.parametrize("functional", [True, False])
def test_random_commands_end_the_run_properly(functional):
    runs = [play(script_of(seed), functional=functional, sanitize=seed & 1 == 1) for seed in range(SCRIPTS)]
    assert {run.status for run in runs} == {"ok", "fault"}
    assert all("MX unit" in run.message and "fix:" in run.message for run in runs if run.status == "fault")
