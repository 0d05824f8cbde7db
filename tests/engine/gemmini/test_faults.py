"""A bad command is named, with its sender. None hangs the engine."""

import random

import pytest

from simt.engine.host.endings.gemmini import PROBLEMS
from simt.engine.host.endings.mx import MX_PROBLEMS
from simt.engine.state.gemmini_codes import Misuse
from tests.engine.gemmini import commands as c
from tests.helpers.programs import INPUT, OUTPUT, SHARED, both_modes, run_assembly

ONE = 0x3F800000
READY = [c.config_ex(), c.config_ld(0, 32, ONE, 8), c.config_ld(1, 32, ONE, 8), c.config_st(32)]
FULL = c.block(0, 8, 8)
G3 = {"gemmini.cisc_generation": 3}

FAULTS = [
    (
        Misuse.UNSUPPORTED_FUNCT,
        [c.command(15, 1, 2)],
        "command (funct 15, rs1 0x1, rs2 0x2) is not supported",
    ),
    (
        Misuse.UNSUPPORTED_OPTION,
        [c.command(0, 3, 0)],
        "config_norm (funct 0, rs1 0x3, rs2 0x0) uses an option",
    ),
    (Misuse.UNSUPPORTED_OPTION, [c.command(0, 0x12, 0)], "config_st"),
    (Misuse.UNDEFINED_OPCODE, [c.word(0x307)], "(opcode 7, arguments 0x3) is not defined in generation 1"),
    (Misuse.LOAD_NOT_CONFIGURED, [*READY, c.command(14, INPUT, FULL)], "uses load state 2"),
    (Misuse.EXECUTE_NOT_CONFIGURED, [c.word(0)], "of a loop from CISC word 0x00000000 (opcode 0"),
    (Misuse.BOTH_TRANSPOSED, [c.config_ex(transpose=3)], "transposes both A and B"),
    (Misuse.NO_PRELOAD, [*READY, c.command(4, FULL, c.NOWHERE)], "A 8 x 8 at scratchpad row 0, D nowhere"),
    (Misuse.BAD_SHAPE, [*READY, c.command(2, INPUT, c.block(0, 9, 8))], "1 to 8 rows and 1 to 16 columns"),
    (Misuse.BAD_SHAPE, [*READY, c.command(3, OUTPUT, c.block(0, 8, 0))], "the source must have"),
    (Misuse.WRONG_SPACE, [*READY, c.command(6, FULL, FULL)], "C cannot be there"),
    (
        Misuse.OUTSIDE_SCRATCHPAD,
        [*READY, c.command(2, INPUT, c.block(2041, 8, 8))],
        "mvin (funct 2, from 0xa0000000 to 8 x 8 at scratchpad row 2041) puts the destination in rows 2041 "
        "to 2048, outside the scratchpad's 2048",
    ),
    (
        Misuse.OUTSIDE_SCRATCHPAD,
        [*READY, c.bounds(8, 8, 16, 8), c.command(24, 0, 8), c.loop(c.COMPUTE)],
        "puts B in rows -8 to 7",
    ),
    (Misuse.OUTSIDE_SCRATCHPAD, [*READY, c.command(23, 1 << 63, FULL)], "rows 0 to 15032385536"),
    (Misuse.OUTSIDE_ACCUMULATOR, [*READY, c.bounds(8, 72, 64, 8), c.loop(c.COMPUTE)], "C in rows 0 to 575"),
    (Misuse.MISALIGNED_MEMORY, [*READY, c.command(3, OUTPUT + 2, FULL)], "starts at 0xc0000002"),
    (Misuse.OUTSIDE_MEMORY, [*READY, c.command(3, SHARED - 252, FULL)], "to 0xff000003"),
    (Misuse.OUTSIDE_MEMORY, [*READY, c.command(2, 0xFFFFFFF0, FULL)], "to 0x1000000ef"),
    (Misuse.BAD_BOUNDS, [*READY, c.loop(c.COMPUTE)], "I, J, K are 0, 0, 0 blocks"),
    (Misuse.NO_STAGES, [c.bounds(8, 8, 8, 8), c.loop(0)], "skips all five stages"),
]
TESTED_BELOW = {
    "NO_SUCH_UNIT",
    "UNSET_LOOP_FIELD",
    "QUEUE_FULL",
    "UNCOUNTED_LOOP",
    "ZERO_STORE_SCALE",
    "BAD_REGISTER",
    "CISC_OVERFLOW",
    "SENDERS_OVERFLOW",
}


def sender(result, step):
    return f"PC {result.program.symbols['by_csr' if step[0] == 'word' else 'by_register'].address:#010x}"


def test_every_problem_has_words_and_a_test():
    assert {problem.name for problem, *_ in FAULTS} | TESTED_BELOW == {problem.name for problem in PROBLEMS}
    assert PROBLEMS.keys() | MX_PROBLEMS.keys() == set(Misuse)


@both_modes
@pytest.mark.parametrize(("problem", "steps", "words"), FAULTS, ids=[problem.name for problem, *_ in FAULTS])
def test_a_fault_names_the_command_and_its_sender(problem, steps, words, timed):
    result = c.play([*steps, c.WAIT], status="fault", timed=timed)
    assert words in result.outcome.message
    assert PROBLEMS[problem][1][-20:] in result.outcome.message
    assert sender(result, steps[-1]) in result.outcome.message


@both_modes
@pytest.mark.parametrize("access", ["lw t0, 0(a0)", "lw t0, 0x28(a0)", "sw t0, 0x20(a0)", "sb t0, 0x10(a0)"])
def test_an_access_to_no_register_is_a_fault(access, timed):
    outcome = run_assembly(f"li a0, {c.registers(64, 1)}; {access}", status="fault", timed=timed).outcome
    assert "Gemmini unit 1 has no register for this access to 0xff0131" in outcome.message


def test_a_unit_that_does_not_exist_has_no_registers_and_drops_words():
    assert "past the end" in c.play([c.WAIT], unit=2, status="fault").outcome.message
    outcome = c.play([c.word(7)], unit=2).outcome
    assert "gemmini" not in outcome.counters
    (note,) = outcome.notes
    assert note["kind"] == "gemmini-no-such-unit"
    assert note["message"].startswith("Gemmini unit 2: CISC word 0x00000047")


@both_modes
@pytest.mark.parametrize(
    ("stage", "addresses", "strides"),
    [(c.LOAD_A, 10, 12), (c.LOAD_B, 10, 12), (c.LOAD_D, 11, 13), (c.STORE, 11, 13)],
)
def test_a_field_that_was_sent_only_to_the_other_slot_is_noted(stage, addresses, strides, timed):
    fields = {addresses: c.command(addresses, INPUT, OUTPUT), strides: c.command(strides, 16, 16)}

    def notes(sent_again, size=16):
        loop = [c.bounds(8, size, size, size), c.loop(stage), c.WAIT]
        steps = [
            *READY,
            c.config_ld(2, 32, ONE, 8),
            *fields.values(),
            *loop,
            *map(fields.get, sent_again),
            *loop,
        ]
        return [note["message"] for note in c.play(steps, timed=timed).outcome.notes]

    for missing, sent in ((addresses, strides), (strides, addresses)):
        (message,) = notes([sent])
        assert f"needs funct {missing}, which its slot has never been sent" in message
    assert notes([addresses, strides]) == notes([addresses], size=8) == []


def test_a_full_queue_stalls_the_sender_and_loses_nothing():
    stores = [c.command(3, OUTPUT + 256 * index, FULL) for index in range(10)]
    steps = [*READY, c.word(0), *stores, c.CLOCK]
    result = c.play(steps, timed=True)
    (note,) = result.outcome.notes
    assert note["kind"] == "gemmini-queue-overflow"
    assert "mvout (funct 3, from 8 x 8 at scratchpad row 0 to 0xc0000600)" in note["message"]
    assert sender(result, stores[0]) in note["message"]
    assert result.words(c.SEEN, 1) > 4000
    assert result.machine.memory.written(OUTPUT, 2560).all()
    (finding,) = c.play(steps, timed=True, strict=True).outcome.findings
    assert finding == note | {"message": note["message"] + "; --no-strict makes this a note"}


@pytest.mark.parametrize(("generation", "words"), [(1, 5), (2, 9), (3, 9)])
def test_the_cisc_queue_overflows_at_its_size(generation, words):
    """Two loops run, two fill the command queue, and one is in the sequencer."""
    options = {"settings": {"gemmini.cisc_generation": generation}, "timed": True}
    steps = [*READY, *[c.word(0xB0000)] * words]
    c.play(steps, **options)
    result = c.play([*steps, c.word(0xC0000)], status="fault", **options)
    assert "CISC word 0x000c0000 (opcode 0, arguments 0xc00) overflows" in result.outcome.message
    assert sender(result, steps[-1]) in result.outcome.message


def test_a_flood_from_many_lanes_is_a_fault():
    flood = f"lanes -2; li a0, {c.registers(64)}; li a1, 7 << 25; .rept 60; sw a1, 0(a0); .endr"
    outcome = run_assembly(flood, settings={"lanes": 32, "cores": 4}, timed=True, status="fault").outcome
    assert "flush (funct 7, rs1 0x0, rs2 0x0) overflows the queue" in outcome.message


@both_modes
def test_likely_mistakes_are_noted(timed):
    def kinds(steps):
        return [note["kind"] for note in c.play(steps, settings=G3, timed=timed).outcome.notes]

    product = [c.config_ex(), c.bounds(8, 8, 8, 8), c.loop(c.COMPUTE)]
    assert kinds(product) == ["gemmini-uncounted-loop"]
    assert kinds([c.word(2), *product]) == []
    assert kinds([c.command(3, OUTPUT, c.ACC | FULL)]) == ["gemmini-zero-scale"]


def wild_step(rng):
    """Mostly sensible fields, so that a run gets far enough to do harm."""

    def wild(sensible):
        return sensible ^ 1 << rng.randrange(64) if rng.random() < 0.08 else sensible

    def block(flags=0):
        return wild(c.block(flags | rng.choice([0, 3, 496]), rng.randint(1, 8), rng.randint(1, 8)))

    address, small = wild(rng.choice([INPUT, 0, OUTPUT + 0xFFF0, SHARED - 0x1000])), wild(rng.randrange(1024))
    anywhere = block(rng.choice([0, c.ACC, c.ACC | c.ADD]))
    stages = rng.randrange(1, 32) << 3 | rng.choice([0, 1, 2, 256, 512])
    return rng.choice(
        [
            [c.command(rng.choice([1, 2, 3, 14]), address, anywhere)],
            [c.command(23, small | 1 << 32, anywhere)],
            [c.command(6, block(), block(c.ACC))],
            [c.command(6, block(), block(c.ACC)), c.command(rng.choice([4, 5]), block(), block())],
            [
                c.command(rng.choice([10, 11]), address, address),
                c.command(rng.choice([12, 13]), small, small),
            ],
            [c.command(9, wild(0), wild(0x200020002)), c.command(8, wild(0), wild(stages ^ 0xF8))],
            [c.command(0, *map(wild, rng.choice(READY)[2:]))],
            [c.word(wild(rng.choice([0, 1, 2, 8, 9, 10, 11, 12, 16]) | 0x70000) & 0xFFFFFFFF)],
        ]
    )


@both_modes
def test_wild_commands_end_in_a_result_or_a_fault(timed):
    statuses = []
    for seed in range(60):
        rng = random.Random(seed)
        steps = [*READY, c.config_ld(2, 32, ONE, 8), *(step for _ in range(12) for step in wild_step(rng))]
        settings = {"gemmini.cisc_generation": 1 + seed % 3, "gemmini.tile_m": 16}
        outcome = c.play([*steps, c.WAIT], settings=settings, timed=timed, status=None).outcome
        assert outcome.status == "ok" or outcome.message.startswith("Gemmini unit"), seed
        statuses.append(outcome.status)
    assert min(statuses.count("ok"), statuses.count("fault")) >= 10


def test_a_word_of_another_generation_is_suspected():
    steps = [*READY, c.command(10, INPUT, INPUT), c.command(12, 64, 64), c.word(10)]
    assert "is for gemmini.cisc_generation = 3" in c.play(steps, settings=G3, status="fault").outcome.message
