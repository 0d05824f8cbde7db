"""Seeded command sequences give the reference's bits, timed or not.

They wait only where the hardware tracks nothing, so the timed runs test the reservation station too.
"""

import random
from functools import cache

import numpy as np
import pytest

from tests.engine.gemmini import commands as c
from tests.engine.gemmini.systolic import Reference, fused
from tests.helpers.programs import INPUT, OUTPUT, SHARED, both_modes

F16, F32 = np.float16, np.float32
# The edge, the three types, and other settings.
UNITS = {
    "fp32 8": (8, F32, F32, F32, {}),
    "fp32 4, wide banks": (4, F32, F32, F32, {"smem.row_words": 16, "gemmini.dma_requests": 1}),
    "fp32 32, narrow banks": (32, F32, F32, F32, {"smem.row_words": 4, "gemmini.dma_requests": 64}),
    "fp16 16": (16, F16, F32, F32, {"smem.arbiter": "round-robin"}),
    "fp16 8, fp16 sums": (8, F16, F16, F32, {"smem.banks": 1}),
    "fp16 16, fp16 accumulator": (16, F16, F16, F16, {"l2.size_kib": 0}),
}
BLOCKS = 16  # in the scratchpad, and half as many in the accumulator: few, so that commands collide
NAMES = {F16: "fp16", F32: "fp32"}


class Sequence:
    """Writes steps, and does to the reference what each should do."""

    def __init__(self, seed, dim, element, partial, accumulator):
        self.rng, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.has_specials = seed % 3 == 2
        self.dim, self.element, self.accumulator = dim, element, accumulator
        self.size = np.dtype(element).itemsize
        self.widest = max(1, 64 // (dim * self.size)) * dim
        self.initial = self.values((BLOCKS * dim, dim), element)
        self.unit = Reference(dim, element, partial, accumulator, self.initial, BLOCKS // 2 * dim)
        self.weights = np.zeros((0, 0), element)
        self.steps, self.loads, self.outputs = [], {SHARED: self.initial}, {}
        self.free = 0x10000 - 200  # so that some rows cross a page

    def values(self, shape, dtype):
        values = self.numbers.standard_normal(shape).astype(dtype)
        if self.has_specials:
            info = np.finfo(dtype)
            specials = np.array([-0.0, np.inf, -np.nan, info.smallest_subnormal, -info.tiny, info.max], dtype)
            is_special = self.numbers.random(shape) < 0.1 / self.dim
            values[is_special] = self.numbers.choice(specials, is_special.sum())
        return values

    def place(self, base, store, values):
        """Keep a matrix at an odd address with an odd stride. Returns both, the stride in elements."""
        padded = np.pad(values, [(0, 0), (0, self.rng.randrange(9))])
        address = base + self.free + values.itemsize * self.rng.randrange(16)
        self.free += -(-padded.nbytes // 4) * 4 + 64
        store[address] = padded
        return address, padded.shape[1]

    def pick(self, space, columns, step=1, block_step=None):
        """A place, its descriptor's address, and rows and columns."""
        rng, dim = self.rng, self.dim
        rows, columns = (rng.choice([most, rng.randint(1, most)]) for most in (dim, columns))
        span = dim * step + (columns - 1) // dim * (block_step or dim)
        row = rng.randint(0, len(self.unit.rows[space]) - max(span, 1))
        return (space, row), row | c.ACC * (space == "acc"), rows, columns

    def configure_load(self, state, values, block_step):
        address, stride = self.place(INPUT, self.loads, values)
        scale = self.rng.choice([1.0, -0.3])
        is_shrunk = values.dtype != self.accumulator
        self.steps.append(
            c.config_ld(state, stride * values.itemsize, c.bits(scale, self.element), block_step, is_shrunk)
        )
        return address, stride, scale

    def mvin(self):
        rng, dim = self.rng, self.dim
        space, state, block_step = rng.choice(["spad", "acc"]), rng.randrange(3), dim + rng.randrange(3)
        place, local, rows, columns = self.pick(space, min(self.widest, 2 * dim), block_step=block_step)
        dtype = rng.choice([self.element, self.accumulator]) if space == "acc" else self.element
        values = self.values((rows, columns), dtype)
        address, _, scale = self.configure_load(state, values, block_step)
        if not (space == "acc" and dtype == self.accumulator == F16):
            values = self.unit.scaled(values, scale)
        if rng.random() < 0.1:
            address, values = 0, np.zeros_like(values)
        adds = space == "acc" and rng.random() < 0.5
        self.steps.append(c.command(c.MVIN[state], address, c.block(local | c.ADD * adds, rows, columns)))
        self.unit.write(place, values, block_step=block_step, adds=adds)

    def configure_store(self, sums, is_converted):
        scale, relu = self.rng.choice([1.0, 0.7]), self.rng.random() < 0.3
        values = self.unit.finished(sums, scale, relu) if is_converted else sums
        return values, lambda stride: self.steps.append(c.config_st(stride * self.size, scale, relu))

    def store(self, place, local, rows, columns, is_raw=False):
        values, configure = self.configure_store(
            self.unit.read(place, rows, columns), local >> 31 and not is_raw
        )
        address, stride = self.place(OUTPUT, self.outputs, values)
        configure(stride)
        self.steps.append(c.command(3, address, c.block(local | c.RAW * is_raw, rows, columns)))

    def mvout(self):
        is_raw = self.element == F32 and self.rng.random() < 0.3
        self.store(*self.pick(self.rng.choice(["spad", "acc"]), self.widest), is_raw)

    def mvout_spad(self):
        step = self.rng.randint(1, 2)
        place, local, rows, columns = self.pick("acc", self.dim)
        target, row, *_ = self.pick("spad", self.dim, step)
        values, configure = self.configure_store(self.unit.read(place, rows, columns), True)
        configure(0)
        self.steps += [c.command(23, step << 32 | row, c.block(local, rows, columns)), c.WAIT]
        self.unit.write(target, values, step=step)

    def operand(self, is_transposed=False, step=1, absence=0.1):
        if self.rng.random() < absence:
            return c.block(c.NOWHERE, self.dim, self.dim), np.zeros((0, 0), self.element)
        place, local, rows, columns = self.pick("spad", self.dim, step)
        values = self.unit.read(place, rows, columns, step)
        values = values.T if is_transposed else values
        return c.block(local, *values.shape), values

    def products(self):
        rng = self.rng
        a_step, c_step, transpose = rng.randrange(3), rng.randint(1, 2), rng.randrange(3)
        self.steps.append(c.config_ex(a_step, c_step, transpose))
        for _ in range(rng.randint(1, 2)):
            b, weights = self.operand(transpose == 2)
            a, inputs = self.operand(transpose == 1, a_step)
            d, bias = self.operand(absence=0.6)
            place, local, rows, columns = self.pick("acc", self.dim, c_step)
            adds, swaps, is_kept = rng.random() < 0.5, rng.random() < 0.7, rng.random() < 0.9
            result = c.block(local | c.ADD * adds if is_kept else c.NOWHERE, rows, columns)
            self.steps += [c.command(6, b, result), c.command(4 if swaps else 5, a, d)]
            self.weights = weights if swaps else self.weights
            if is_kept:
                sums = self.unit.product(inputs, self.weights, bias)[:rows, :columns]
                self.unit.write(place, sums, step=c_step, adds=adds)

    def loop(self):
        """One loop through all stages to the scratchpad, then one that stores to memory."""
        rng, dim, unit = self.rng, self.dim, self.unit
        m, n, k = (rng.randint(1, 2 * dim) for _ in range(3))
        transpose, has_bias = rng.randrange(3), rng.random() < 0.5
        a_row, b_end, c_row = rng.randrange(dim), 10 * dim + rng.randrange(dim), 12 * dim
        b_row = b_end - -(-k // dim) * -(-n // dim) * dim
        self.steps.append(c.config_ex(transpose=transpose))
        places, operands = [], []
        for state, (shape, row) in enumerate([((m, k), a_row), ((k, n), b_row), ((m, n), 0)]):
            is_transposed = state < 2 and transpose == state + 1
            stored = self.values(
                shape[::-1] if is_transposed else shape, self.element if state < 2 else self.accumulator
            )
            *place, scale = self.configure_load(state, stored, dim)
            stored = unit.scaled(stored, scale) if state < 2 or self.element == F32 else stored
            if state < 2 or has_bias:
                unit.rows["spad" if state < 2 else "acc"][unit.blocked(row, *stored.shape)] = stored
            places.append(place)
            operands.append(stored.T if is_transposed else stored)
        unit.multiply(operands[0], operands[1], 0, has_bias)
        self.weights = operands[1][(k - 1) // dim * dim :, (n - 1) // dim * dim :]
        values, configure = self.configure_store(unit.rows["acc"][unit.blocked(0, m, n)], True)
        unit.rows["spad"][unit.blocked(c_row, m, n)] = values
        address, stride = self.place(OUTPUT, self.outputs, values)
        configure(stride)
        stages = c.LOAD_A | c.LOAD_B | c.LOAD_D * has_bias | c.COMPUTE | c.STORE | c.TO_SCRATCHPAD
        self.steps += [
            *(c.bounds(dim, m, n, k), c.command(24, a_row, b_end)),
            *(c.command(10, places[0][0], places[1][0]), c.command(12, places[0][1], places[1][1])),
            *(c.command(11, places[2][0], 0), c.command(13, places[2][1], 0)),
            *(c.loop(stages | transpose, has_bias, c_row), c.WAIT),
            *(
                c.bounds(dim, m, n, k),
                c.command(11, 0, address),
                c.command(13, 0, stride),
                c.loop(c.STORE),
                c.WAIT,
            ),
        ]

    def show_accumulator(self):
        """Store it; then take away what it should hold and store it again, to show bits that fp16 hides."""
        dim = self.dim
        for row in range(0, len(self.unit.rows["acc"]), dim):
            self.store(("acc", row), c.ACC | row, dim, dim)
            negated = -self.unit.read(("acc", row), dim, dim)
            address, stride = self.place(INPUT, self.loads, negated)
            self.steps.append(c.config_ld(0, stride * negated.itemsize, c.bits(1, self.element), dim))
            self.steps.append(c.command(2, address, c.block(c.ACC | c.ADD | row, dim, dim)))
            self.unit.write(("acc", row), negated, adds=True)
            self.store(("acc", row), c.ACC | row, dim, dim)


@cache
def sequence(name, seed):
    with np.errstate(all="ignore"):
        made = Sequence(seed, *UNITS[name][:4])
        moves = [made.mvin, made.mvout, made.products] * 4 + [made.mvout_spad, made.loop] * 2
        for move in made.rng.sample(moves * 2, 2 * len(moves)):
            move()
        made.show_accumulator()
    return made


@both_modes
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", UNITS)
def test_a_random_sequence_matches_the_systolic_reference(name, seed, timed):
    dim, element, partial, accumulator, others = UNITS[name]
    types = {"element": element, "partial_sum": partial, "accumulator": accumulator}
    settings = {f"gemmini.{key}": NAMES[dtype] for key, dtype in types.items()}
    settings |= {"gemmini.second_dim": dim, "gemmini.accumulator_kib": 32, **others}
    made = sequence(name, seed)
    memory = c.play(made.steps, settings=settings, unit=1, loads=made.loads, timed=timed).machine.memory
    for address, expected in {**made.outputs, SHARED: made.unit.rows["spad"]}.items():
        as_bits = f"u{expected.itemsize}"
        actual = memory.read(address, expected.nbytes).view(as_bits).reshape(expected.shape)
        np.testing.assert_array_equal(actual, expected.view(as_bits), f"at {address:#x}")


@both_modes
def test_a_half_precision_step_is_rounded_once(timed):
    # 1 + 2**-11 + 2**-26 is just over a tie, and would become one if it were rounded to fp32 first.
    a, b, d = F16(331 * 2.0**-13), F16(99 * 2.0**-13), F16(1)
    assert F16(F32(a) * F32(b) + F32(d)) == 1
    assert fused(*(np.array([value]) for value in (a, b, d)), F16) == 1 + 2.0**-10
    rows = np.zeros((3, 8), F16)
    rows[:, 0] = a, b, d
    steps = [
        *(c.config_ex(), c.config_st(0), c.command(6, c.block(1, 1, 1), c.block(c.ACC, 1, 1))),
        *(c.command(4, c.block(0, 1, 1), c.block(2, 1, 1)), c.command(3, OUTPUT, c.block(c.ACC, 1, 1))),
    ]
    settings = {"gemmini.element": "fp16", "gemmini.partial_sum": "fp16"}
    result = c.play(steps, settings=settings, loads={SHARED: rows}, timed=timed)
    assert result.machine.memory.read(OUTPUT, 2).view(F16) == 1 + 2.0**-10
