"""Reshaped arrays, a thread's own packed stores, and the barrier between clusters."""

import numpy as np
import pytest

import simt
from simt.lang import In, InOut, Out, blocks, grid_barrier, kernel, num_threads, thread_id
from tests.lang.kernels import run_strictly, write_kernel


def test_two_shapes_of_one_array_are_ordered_against_each_other():
    @kernel
    def shuffle(x: InOut("i32[16, 32]"), y: Out("i32[16, 32]"), z: Out("i32[16, 32]")):
        x.reshape(32, -1)[:] = x.T
        y.reshape(-1, 8)[:16] = 1
        z[:, :8] = y[:, :8]

    x = np.arange(512).reshape(16, 32)
    run = run_strictly(shuffle, inputs={"x": x})
    run.assert_tile("x", x.T.reshape(16, 32))
    np.testing.assert_array_equal(run.tiles["z"][:4, :8], 1)


@kernel
def convert(x: In("f16[n]"), wide: Out("f32[n]"), swapped: Out("f16[n]"), *, n: int = 2):
    wide[:] = x
    for i in range(2 * thread_id(), n, 2 * num_threads()):
        swapped[i : i + 2] = x[i + 1], x[i]


def test_every_f16_widens_exactly_and_is_copied_bit_for_bit():
    x = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    run = run_strictly(convert, inputs={"x": x}, functional=True)
    assert run.tiles["swapped"].tobytes() == x.reshape(-1, 2)[:, ::-1].tobytes()
    np.testing.assert_array_equal(run.tiles["wide"], x)
    assert run.tiles["wide"][~np.isnan(x)].tobytes() == x[~np.isnan(x)].astype(np.float32).tobytes()


def test_a_thread_stores_two_halves_as_one_word():
    assert " sh " not in " ".join(simt.disassemble(convert, params={"n": 1024}).split())


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"settings": {"clusters": 3, "cores": 2}},
        {"settings": {"clusters": 3, "cores": 2}, "functional": True},
        {"config": "vortex", "settings": {"cores": 2, "barrier.scope": "core"}},
    ],
)
def test_blocks_after_a_grid_barrier_see_what_all_before_it_stored(options):
    @kernel
    def relay(rounds: Out("i32[3, 5, 16]")):
        for b in blocks(5):
            total = 0
            for i in range(200 * (b == 0)):  # the first block is late
                total ^= i * i
            rounds[0, b] = b + (total == -1)
        for step in range(2):
            grid_barrier()
            for b in blocks(5):
                rounds[step + 1, b] = rounds[step, (b + 1) % 5] * 2

    expected = np.array([np.roll(np.arange(5), -step) << step for step in range(3)])
    run = run_strictly(relay, **options)
    run.assert_tile("rounds", expected[..., None].repeat(16, axis=2))
    assert run.notes == []


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("x.reshape(5, -1)", r"4 x 6 cannot be reshaped to \(5, -1\)"),
        ("x.reshape(-1, -1)", "cannot be reshaped"),
        ("x[1].reshape(2, 3)", "only a whole array"),
        ("x[0, :3] = 1.0, 2.0", "cannot take this list of 2"),
        ("for b in blocks(2): grid_barrier()", "not inside one"),
    ],
)
def test_misuse_is_refused(tmp_path, line, message):
    file = write_kernel(tmp_path, f'@kernel\ndef case(x: Out("f32[4, 6]")):\n    {line}\n')
    with pytest.raises(simt.SimtError, match=message):
        simt.run(file)
