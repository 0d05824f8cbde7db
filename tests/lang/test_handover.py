"""Barriers publish a block's global stores, for its other cores, for the DMA and for later blocks."""

import numpy as np
import pytest

import simt
import simt.lang as sl
from simt.lang import In, Out, kernel

SHAPE = "f32[128, 64]"


@kernel
def to_other_cores(x: In(SHAPE), between: Out("f32[64, 128]"), y: Out(SHAPE)):
    between.T[:] = x
    y[:] = between.reshape(128, 64)


@kernel
def by_single_elements(x: In(SHAPE), between: Out("f32[64, 128]"), y: Out(SHAPE)):
    me = sl.thread_id()
    for i in range(32):
        between[i + me // 128 * 32, me % 128] = x[me % 128, i + me // 128 * 32]
    sl.barrier()
    for i in range(32):
        y[127 - 4 * i - me // 64, me % 64] = between.reshape(128, 64)[127 - 4 * i - me // 64, me % 64]


@kernel
def to_the_dma(x: In(SHAPE), between: Out("f32[64, 128]"), y: Out(SHAPE)):
    tile = sl.shared((128, 64))
    between.T[:] = x
    sl.async_copy(between.reshape(128, 64), to=tile)
    sl.async_wait()
    y[:] = tile


@kernel
def to_later_blocks(x: In(SHAPE), between: Out("f32[64, 128]"), y: Out(SHAPE)):
    for i in sl.blocks(2):
        between.T[64 * i : 64 * i + 64] = x[64 * i : 64 * i + 64]
    sl.grid_barrier()
    for i in sl.blocks(2):
        y[64 * i : 64 * i + 64] = between.reshape(128, 64)[64 * i : 64 * i + 64]


@pytest.mark.parametrize(
    ("case", "clusters"),
    [(to_other_cores, 1), (by_single_elements, 1), (to_the_dma, 1), (to_later_blocks, 2)],
)
def test_a_backlog_of_stores_is_handed_over(case, clusters):
    run = simt.run(case, config="virgo-flash", settings={"clusters": clusters}, sanitize=True)
    assert (run.status, list(run.findings)) == ("ok", [])
    assert np.array_equal(run.tiles["y"], run.inputs["x"].T.reshape(128, 64))
