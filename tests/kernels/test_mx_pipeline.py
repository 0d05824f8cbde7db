import ml_dtypes
import numpy as np
import pytest

import simt
from kernels.mx.hosts.unit import FP8, product, values
from simt.lang import (
    In,
    Out,
    async_mx_matmul,
    async_mx_store,
    bf16,
    blocks,
    event,
    i32,
    is_last_block,
    kernel,
    maximum,
    mx_matmul,
    mx_operand,
    shared,
    thread_id,
    warp_group,
    warp_sum,
)


def test_steps_with_no_wait_of_their_own_give_the_units_product():
    @kernel
    def in_steps(
        a: In("u8[48, 96]"),
        b: In("u8[96, 64]"),
        a_scale: In("u8[3, 48]"),
        b_scale: In("u8[3, 64]"),
        c: Out("bf16[48, 64]"),
    ):
        left, right, total = mx_operand("a", (48, 32)), mx_operand("b", (32, 64)), shared((48, 64), bf16)
        for step in range(3):
            left.load(a[:, 32 * step : 32 * step + 32], scales=a_scale[step : step + 1])
            right.load(b[32 * step : 32 * step + 32], scales=b_scale[step : step + 1])
            async_mx_matmul(left, right, accumulate=step > 0, prefetch=c[20 * step : 20 * step + 16])
        async_mx_store(total)
        c[:] = total

    random = np.random.default_rng(0)
    a, b = (random.integers(0, 256, shape, np.uint8) & 0xBF for shape in ((48, 96), (96, 64)))
    a_scale, b_scale = (random.integers(120, 134, (3, size), np.uint8) for size in (48, 64))
    inputs = {"a": a, "b": b, "a_scale": a_scale, "b_scale": b_scale}
    run = simt.run(in_steps, config="muon", inputs=inputs, sanitize=True, max_cycles=300_000)
    run.assert_ok()
    expected = product(values(a, FP8), values(b, FP8), a_scale, b_scale).astype(ml_dtypes.bfloat16)
    np.testing.assert_array_equal(run.tiles["c"].view(np.uint16), expected.view(np.uint16))


def operands():
    return mx_operand("a", (64, 32)), mx_operand("b", (32, 64))


def with_both_kinds():
    a, b = operands()
    async_mx_matmul(a, b)
    mx_matmul(a.codes, b.codes, b.codes[:1], b.codes[:1])


def stored_to_another_shape():
    async_mx_matmul(*operands())
    async_mx_store(shared((128, 64), bf16))


@pytest.mark.parametrize(
    ("words", "body"),
    [
        ("only 2 operands", lambda: [operands() for _ in (0, 1, 2)]),
        ("a left and a right", lambda: async_mx_matmul(*operands()[::-1])),
        ("make no product", lambda: async_mx_matmul(mx_operand("a", (64, 64)), operands()[1])),
        ("cannot prefetch", lambda: async_mx_matmul(*operands(), prefetch=shared((4, 4)))),
        ("cannot make", lambda: mx_operand("b", (32, 48))),
        ("would overwrite the scales", with_both_kinds),
        ("makes a product of the shape", stored_to_another_shape),
        ("cannot become a list", lambda: shared((4, 4)).tolist()),
    ],
)
def test_misuse_is_refused(words, body):
    @kernel
    def wrong(y: Out("f32[16]")):
        body()

    with pytest.raises(simt.SimtError, match=words):
        simt.run(wrong, config="muon")


@pytest.mark.parametrize("config", ["muon", "radiance"])
def test_a_list_of_halves_may_start_inside_a_word(config):
    @kernel(reference=lambda x: np.maximum(x[:, 1:5], x[:, 2:6]))
    def neighbours(x: In("bf16[16, 8]"), y: Out("bf16[16, 4]")):
        tile = shared((16, 8), bf16, layout="row")
        tile[:] = x
        row = thread_id()
        if row < 16:
            y[row] = [
                maximum(a, b) for a, b in zip(tile[row, 1:5].tolist(), tile[row, 2:6].tolist(), strict=True)
            ]

    simt.run(neighbours, config=config, functional=True).assert_ok()


def test_each_cluster_has_one_last_block():
    @kernel(reference=lambda: np.repeat([[0], [0], [0], [1], [1]], 16, axis=1))
    def marks(y: Out("i32[5, 16]")):
        for block in blocks(5):
            y[block] = i32(is_last_block())

    simt.run(marks, config="muon-tapeout", functional=True).assert_ok()


def test_groups_that_poll_do_not_starve_the_fence_of_the_one_that_they_wait_for():
    @kernel(reference=lambda: np.full((7, 32), 16.0))
    def waiting(y: Out("f32[7, 32]")):
        producer, sums = warp_group(0, 2), shared(32)
        done = event(producer)
        with producer:
            total = 0.0
            for _ in range(16):
                total += warp_sum(1 / 16)
            sums[thread_id()] = total
            done.signal(1)
        for number in (0, 1, 2, 3, 4, 5, 6):
            with warp_group(2 + 2 * number, 2):
                done.wait(1)
                y[number] = sums

    simt.run(waiting, config="muon", max_cycles=300_000).assert_ok()
