import random
from contextlib import closing
from dataclasses import asdict

import numpy as np
import pytest

from simt.engine.host.sanitizer.serving import SanitizerHost
from simt.engine.session import Session
from simt.launch.options import JobOptions, RunOptions
from simt.program.points import find_points
from simt.runner.preparing import prepare
from simt.support.errors import SimtError
from tests.helpers.programs import INPUT, OUTPUT, assemble, both_modes, load

COUNTING = """
    lanes 3
    li s0, 0; li s1, 5; li s2, INPUT
again:
    lw t0, 0(s2)
step: addi s0, s0, 1
    add s0, s0, t0
    addi s1, s1, -1; bnez s1, again
    record s0
    tmc zero
spare: addi s0, s0, 100
"""


def point(program, text):
    return find_points(program, text, "start", "")[0]


def counting(timed, **options):
    program = assemble(COUNTING)
    return program, load(program, timed=timed, **options)[0]


def sums(session):
    assert session.finish().status == "ok"
    return np.frombuffer(session.read(OUTPUT, 8), np.uint32).tolist()


@pytest.mark.parametrize(
    "options",
    [RunOptions(), RunOptions(functional=True), RunOptions(profile=False, jitter=3, sanitize=True)],
    ids=["timed", "functional", "observed"],
)
def test_a_run_with_many_pauses_and_reads_equals_a_whole_one(options):
    job = prepare("tiled_gemm", JobOptions(settings={"cores": 2}, params={"m": 64, "n": 64, "k": 64}))
    points = find_points(job.program, "*", "start", "")
    choose = random.Random(1)

    def result(pauses):
        with closing(Session(job.config, job.program, options)) as session:
            for each in job.loads:
                session.memory.write(each.address, each.data)
            if options.sanitize:
                session.attach(SanitizerHost)
            passes = 0
            for number in range(pauses):
                is_at_point = number in (9, 19, 29)
                session.advance(points[0] if is_at_point else session.cycle + choose.randint(1, 12))
                passes += session.paused_at is not None
                session.warps()
                session.read(job.tiles[0].address, job.tiles[0].size)
            assert passes == (3 if pauses else 0)
            assert not session.has_ended
            outcome = asdict(session.finish()) | {"engine_seconds": 0}
            assert outcome["status"] == "ok"
            return outcome, [session.read(tile.address, tile.size) for tile in job.tiles]

    np.testing.assert_equal(result(35 if options.functional else 300), result(0))


@both_modes
def test_a_point_pauses_before_its_instruction_at_each_pass_and_changes_nothing(timed):
    program, session = counting(timed)
    for count in range(5):
        session.advance(point(program, "step"))
        assert session.paused_at == (0, 0, count)
        assert session.warps()[0]["pc"] == program.resolve("step")
        assert session.read_register(0, 0, "s0")[0] == count
    session.advance(point(program, "step"))
    assert (session.paused_at, session.has_ended) == (None, True)
    paused, whole = (asdict(each.finish()) | {"engine_seconds": 0} for each in (session, counting(timed)[1]))
    np.testing.assert_equal(paused, whole)


def test_a_timed_run_reaches_exactly_the_cycle_asked_for():
    program, session = counting(True)
    session.advance(7)
    assert session.cycle == 7
    session.advance(point(program, "step"))
    cycle = session.cycle
    for later in (0, 1, 4):
        session.advance(cycle + later)
        assert session.cycle == cycle + later


@both_modes
def test_written_data_takes_effect(timed):
    program, session = counting(timed)
    session.advance(point(program, "step[2]"))
    session.write(INPUT, (10).to_bytes(4, "little"))
    assert sums(session) == [25, 25]


@both_modes
def test_a_written_register_takes_effect(timed):
    program, session = counting(timed)
    session.advance(point(program, "step[2]"))
    lanes = session.read_register(0, 0, "s0")
    lanes[1] = 50
    session.write_register(0, 0, "s0", lanes)
    session.write_register(0, 0, "zero", 9)
    assert sums(session) == [5, 53]


@both_modes
def test_written_code_takes_effect(timed):
    program, session = counting(timed)
    session.advance(point(program, "step[2]"))
    session.write(program.resolve("step"), session.read(program.resolve("spare"), 4))
    # A pipeline has already fetched the instruction at which it is paused.
    assert sums(session) == [203 if timed else 302] * 2


def test_a_write_beside_code_leaves_the_profile_of_what_has_run():
    program, session = counting(True)
    session.advance()
    session.write(program.resolve("spare"), bytes(4))
    written, whole = (asdict(each.finish().measurements) for each in (session, counting(True)[1]))
    np.testing.assert_equal(written, whole)


@both_modes
def test_pause_ends_an_advance_and_not_the_run(timed):
    session, _ = load(assemble("li s0, 20000; 1: addi s0, s0, -1; bnez s0, 1b"), timed=timed)
    session.advance(on_progress=lambda *_: session.pause())
    assert not session.has_ended
    assert session.finish(lambda *_: session.pause()).status == "ok"


@both_modes
def test_a_session_can_be_closed_while_it_is_paused(timed):
    program, session = counting(timed)
    session.advance(point(program, "step"))
    stack = session._suspended
    session.close()
    assert stack.dead


@pytest.mark.parametrize("place", [(1, 0, "s0"), (0, -1, "s0"), (0, 0, "s99")])
def test_a_register_that_does_not_exist_is_refused(place):
    with pytest.raises(SimtError, match="there is no"):
        counting(False)[1].write_register(*place, 1)
