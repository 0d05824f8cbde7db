"""Blocks have no order, whether a machine runs them at once or in turn."""

import pickle

import pytest

import simt
from simt.engine.host.sanitizer.block_marks import block_marks
from simt.lang import In, Out, async_copy, async_wait, blocks, grid_barrier, kernel, shared
from simt.launch.options import JobOptions
from simt.runner.preparing import prepare
from simt.target.isa import isa_for


@kernel
def two_passes(x: In("f32[4, 8]"), y: Out("f32[4, 8]"), z: Out("f32[4, 8]"), *, case: str = ""):
    for b in blocks(4):
        y[b] = x[b]
        if case == "reads an earlier block's":
            z[b] = y[b // 2]
        if case == "reads a later block's":
            z[b] = y[b | 2]
        if case == "all write one row":
            z[0] = x[b]
        if case == "all write the same values":
            z[0] = x[0]
    if case == "reads after the loop":
        z[0] = y[3]
    if case == "second pass behind a grid barrier":
        grid_barrier()
    if case in ("second pass", "second pass behind a grid barrier"):
        for b in blocks(4):
            z[b] = y[b ^ 2]
    if case == "second passes on their own rows":
        for _ in range(2):
            for b in blocks(3):
                y[b] += 1
                z[b] = y[b]


def _kinds(function, clusters, config="radiance", **params):
    settings = {"clusters": clusters, "cores": 1, "warps": 2}
    run = simt.run(function, config=config, params=params, settings=settings, sanitize=True, functional=True)
    return {finding["kind"] for finding in run.findings}


@pytest.mark.parametrize("clusters", [1, 2, 4])
@pytest.mark.parametrize(
    ("case", "races"),
    [
        ("reads an earlier block's", True),
        ("reads a later block's", True),
        ("all write one row", True),
        ("reads after the loop", True),
        ("second pass", True),
        ("all write the same values", False),
        ("second pass behind a grid barrier", False),
        ("second passes on their own rows", False),
    ],
)
def test_a_race_between_blocks_is_found_on_any_machine(case, races, clusters):
    kinds = _kinds(two_passes, clusters, case=case)
    assert "race" in kinds if races else not kinds


@kernel
def chained(x: In("f32[8]"), y: Out("f32[2, 8]"), *, races: bool = True):
    for b in blocks(2):
        if b == 0:
            y[0] = x
        else:
            y[1] = (y[0] if races else x) + 1


@pytest.mark.parametrize("clusters", [1, 2])
@pytest.mark.parametrize("races", [True, False])
def test_blocks_whose_code_the_compiler_merges_are_told_apart(clusters, races):
    run = simt.run(chained, params={"races": races}, settings={"clusters": clusters}, sanitize=True)
    assert [each["kind"] for each in (*run.findings, *run.notes)] == ["race"] * races


@kernel
def copies(x: In("f32[2, 8, 8]"), y: Out("f32[2, 8, 8]"), *, step: int = 1):
    tile = shared((8, 8))
    for b in blocks(2):
        tile[:] = x[b]
        async_copy(tile, to=y[b * step])
        async_wait()


def test_the_dma_works_for_the_block_that_sent_its_command():
    assert [_kinds(copies, 1, "virgo-flash", step=step) for step in (1, 0)] == [set(), {"race"}]


def test_the_program_that_runs_has_no_labels_and_another_kernels_are_not_used():
    job, other = (prepare(each, JobOptions(config="virgo-flash")) for each in (two_passes, copies))
    assert b"simt_enter" not in job.program.image
    isa = isa_for(job.config)
    assert block_marks(job.program, pickle.loads(pickle.dumps(job.build_marked))(), isa)
    assert block_marks(other.program, job.build_marked(), isa) is None
