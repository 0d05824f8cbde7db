"""Events order warp groups against each other. The sanitizer is the judge of that order."""

import numpy as np
import pytest

import simt
import simt.lang as sl
from simt.lang import In, Out, kernel
from tests.lang.kernels import run_strictly, write_kernel


@kernel
def ring(x: In("f32[2, 6, 64]"), y: Out("f32[2, 2, 6, 64]"), *, depth: int = 2, forget: str = ""):
    producer, consumers = sl.warp_group(0, 4), [sl.warp_group(4, 8), sl.warp_group(12, 4)]
    slots = sl.shared((depth, 64))
    for block in sl.blocks(2):
        full, empty = sl.event(producer), sl.event(*consumers)
        with producer:
            for trip in range(6):
                if forget != "empty":
                    empty.wait(trip + 1 - depth)
                slots[trip % depth] = x[block, trip]
                full.signal(trip + 1)
        for number, consumer in enumerate(consumers):
            with consumer:
                for trip in range(6):
                    if forget != "full":
                        full.wait(trip + 1)
                    for _ in range(1 + 8 * number):  # one is far slower than the producer
                        y[block, number, trip] = slots[trip % depth] * 2
                    empty.signal(trip + 1)


@pytest.mark.parametrize(("depth", "options"), [(1, {}), (2, {"jitter": 1}), (3, {"functional": True})])
def test_a_ring_of_buffers_hands_every_tile_to_each_consumer(depth, options):
    run = run_strictly(ring, params={"depth": depth}, **options)
    run.assert_tile("y", np.stack([run.inputs["x"] * 2] * 2, axis=1))


@pytest.mark.parametrize("forget", ["full", "empty"])
def test_a_missing_wait_is_a_race(forget):
    run = simt.run(ring, params={"forget": forget}, sanitize=True)
    assert "race" in {finding["kind"] for finding in run.findings}


@kernel
def busy(y: Out("f32[64, 64]"), *, waiters: int = 0):
    worker, tile = sl.warp_group(0, 16), sl.shared((64, 64))
    done = sl.event(worker)
    with worker:
        tile[:] = 0.0
        for _ in range(20):
            tile += 1
        y[:] = tile
        done.signal(1)
    if waiters:
        with sl.warp_group(16, waiters):
            done.wait(1)


def test_a_waiting_group_leaves_shared_memory_to_the_others():
    alone, watched = (run_strictly(busy, params={"waiters": count}) for count in (0, 16))
    polls = (watched.counters["smem"]["bytes_read"] - alone.counters["smem"]["bytes_read"]) / 4
    assert 0 < polls < watched.cycles / 16
    assert watched.cycles < 1.03 * alone.cycles


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("event()", "needs the warp groups"),
        ("event(2)", "needs the warp groups"),
        ("event(a, a)", "needs the warp groups"),
        ("with a: event(a)", "inside a warp group"),
        ("with b: full.signal(1)", r"warp_group\(4, 4\) cannot signal 'full'"),
        ("with b: full.wait(0.5)", "cannot wait with 0.5"),
        ("with a: full.signal(thread_id())", "cannot signal with a run-time i32"),
        ("if thread_id(): full.wait(1)", "needs every thread"),
    ],
)
def test_misuse_is_refused_at_its_line(tmp_path, body, cause):
    text = f"""
        @kernel
        def case(y: Out("f32[8]")):
            a, b = warp_group(0, 4), warp_group(4, 4)
            full = event(a)
            {body}
    """
    with pytest.raises(simt.SimtError, match=cause) as caught:
        simt.run(write_kernel(tmp_path, text))
    assert "case.py:8" in caught.value.place
