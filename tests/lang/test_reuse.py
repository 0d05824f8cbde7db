"""Work that is not done: products that repeat, spills, and saves at the launch."""

import numpy as np
import pytest

import simt
from simt import lang as sl
from simt.lang import In, Out, kernel

RNG = np.random.default_rng(0)
A, B = RNG.integers(-3, 4, (2, 8, 8)).astype(np.float32)
P = A @ B


def named_once(a, b, y, n):
    p = a @ b
    y[0] = p + 1
    y[1] = p * 2


def written_twice(a, b, y, n):
    y[0] = (a @ b) * (a @ b)
    y[1] = 0.0


def less_its_maximum(a, b, y, n):
    p = a @ b
    y[0] = p - sl.row_max(p)[:, None]
    y[1] = 0.0


def in_each_trip(a, b, y, n):
    p = a @ b
    for i in range(n):
        y[i] = p + i


def after_its_target_changes(a, b, y, n):
    t = sl.shared((8, 8))
    t[:] = a @ b
    t[:] = t * 3
    y[0] = a @ b + t
    y[1] = t


def after_its_operand_changes(a, b, y, n):
    y[0] = a @ b
    a[:] = a * 2
    y[1] = a @ b


def with_an_operand_that_the_loop_changes(a, b, y, n):
    y[0] = a @ b
    for i in range(n):
        y[i] = a @ b
        a[:] = a * 2


def with_a_factor_that_the_loop_changes(a, b, y, n):
    for i in range(n):
        y[i] = (a * (i + 1)) @ b


def after_a_branch_that_is_not_taken(a, b, y, n):
    y[0] = 0.0
    if n == 5:
        y[0] = a @ b
    y[1] = a @ b


def into_its_own_operand(a, b, y, n):
    a[:] = a @ b
    y[0] = a
    y[1] = a @ b


def run(body, spare_words=1):
    @kernel
    def case(x: In("f32[2, 8, 8]"), n: In("i32[1]"), y: Out("f32[2, 8, 8]")):
        a, b, _ = sl.shared((8, 8)), sl.shared((8, 8)), sl.shared(spare_words)
        a[:], b[:] = x[0], x[1]
        body(a, b, y, n[0])

    inputs = {"x": np.stack([A, B]), "n": np.array([2], np.int32)}
    result = simt.run(case, inputs=inputs, settings={"smem.size_kib": 64}, strict=True, sanitize=True)
    assert result.ok
    steps = sum(each.instructions for each in result.profile.instructions if "hmma" in each.text.lower())
    return result.tiles["y"], steps


@pytest.fixture(scope="module")
def one_product():
    steps = run(after_a_branch_that_is_not_taken)[1]
    assert steps
    return steps


@pytest.mark.parametrize(
    ("body", "expected", "products"),
    [
        (named_once, (P + 1, P * 2), 1),
        (written_twice, (P * P, 0 * P), 1),
        (less_its_maximum, (P - P.max(axis=1, keepdims=True), 0 * P), 1),
        (in_each_trip, (P, P + 1), 1),
        (after_its_target_changes, (4 * P, 3 * P), 1),
        (after_its_operand_changes, (P, 2 * P), 2),
        (with_an_operand_that_the_loop_changes, (P, 2 * P), 3),
        (with_a_factor_that_the_loop_changes, (P, 2 * P), 2),
        (after_a_branch_that_is_not_taken, (0 * P, P), 1),
        (into_its_own_operand, (P, P @ B), 2),
    ],
)
def test_a_product_is_computed_again_only_if_it_may_differ(body, expected, products, one_product):
    y, steps = run(body)
    np.testing.assert_array_equal(y, expected)
    assert steps == products * one_product


def test_a_product_is_not_kept_where_there_is_no_room(one_product):
    y, steps = run(named_once, spare_words=64 * 256 - 2 * 64)
    np.testing.assert_array_equal(y, (P + 1, P * 2))
    assert steps == 2 * one_product


@pytest.mark.parametrize(
    "formula",
    [
        lambda m, u: u / (1 + m.exp(-u)),
        lambda m, u: m.log(1 + m.exp(u)),
        lambda m, u: m.sin(u) * m.cos(u),
    ],
)
def test_a_long_expression_and_its_launch_keep_off_the_stack(formula):
    @kernel(reference=lambda a, b: formula(np, a @ b), tolerance=1e-4)
    def case(a: In("f32[32, 8]"), b: In("f32[8, 32]"), y: Out("f32[32, 32]")):
        y[:] = formula(sl, a @ b)

    result = simt.run(case, settings={"cores": 1}, strict=True)
    assert result.ok
    assert result.profile.total.spills < 8  # fewer than one for each warp: those of the one that starts them
