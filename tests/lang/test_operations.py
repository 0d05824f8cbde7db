"""Thread and tile operations, each against NumPy, under --strict."""

from typing import Literal

import ml_dtypes
import numpy as np
import pytest

import simt
from simt import lang as sl
from simt.lang import In, InOut, Out, kernel
from tests.lang.kernels import run_strictly

RNG = np.random.default_rng(0)


def cpp_of(function, **options):
    texts = []
    simt.build(function, on_cpp=texts.append, **options)
    return texts[0]


def test_only_conditions_that_vary_by_lane_split_the_warp():
    @kernel
    def case(x: In("i32[4]"), y: Out("i32[256]"), *, by_lane: bool = False):
        total = 0
        for i in range(x[0] + (sl.lane_id() if by_lane else sl.warp_id())):
            if x[i % 4] > total:
                total += i
        y[sl.thread_id()] = total

    assert not any(word in cpp_of(case) for word in ("SIMT_IF", "simt_any_left"))
    assert all(word in cpp_of(case, params={"by_lane": True}) for word in ("SIMT_IF", "simt_any_left"))


def test_warp_exchanges_and_lists_of_registers():
    @kernel
    def case(x: In("f32[3, 256]"), y: Out("f32[4, 256]")):
        t = sl.thread_id()
        sums = [0.0] * 2
        for row in range(3):
            for power in sl.unrolled(2):
                sums[power] += x[row, t] ** (power + 1)
        y[0, t], y[1, t] = sl.warp_sum(sums[0]), sl.warp_max(sums[1])
        y[2, t], y[3, t] = sl.warp_broadcast(sums[0], 3), sl.warp_broadcast(t, sl.lane_id() ^ 1)

    run = run_strictly(case)
    x = run.inputs["x"].astype(np.float64).reshape(3, 32, 8)
    by_warp = [x.sum(axis=(0, 2)), (x**2).sum(axis=0).max(axis=1), x.sum(axis=0)[:, 3]]
    run.assert_tile("y", [*np.repeat(by_warp, 8, axis=1), np.arange(256) ^ 1])


def test_warp_groups_have_their_own_threads_and_barriers():
    @kernel
    def case(x: In("f32[2, 24, 24]"), y: Out("f32[24, 24]"), ids: Out("i32[2, 64]")):
        parts = [sl.shared((24, 24)) for _ in range(2)]
        for role in sl.unrolled(2):
            with sl.warp_group(8 + 8 * role, 8):
                parts[role][:] = x[role]
                for _ in range(role + 1):
                    parts[role] += parts[role].T
                ids[role, sl.thread_id()] = sl.warp_id()
        y[:] = parts[0] - parts[1]

    run = run_strictly(case)
    a, b = run.inputs["x"].astype(np.float64)
    run.assert_tile("y", a + a.T - 2 * (b + b.T))
    run.assert_tile("ids", [np.arange(64) // 8] * 2)


def test_threads_and_tiles_mix_without_explicit_barriers():
    @kernel
    def case(x: In("f32[256]"), y: Out("f32[256]")):
        t, tile = sl.thread_id(), sl.shared(256)
        tile[:] = x
        for _ in range(3):
            mine = 0.0
            if t % 3:
                mine = tile[255 - t]
            tile[:] = tile + 1
            tile[255 - t] += mine
        sl.copy(tile, to=y)

    run = run_strictly(case)
    expected = run.inputs["x"].astype(np.float64)
    for _ in range(3):
        expected = expected + 1 + np.where((255 - np.arange(256)) % 3, expected, 0)
    run.assert_tile("y", expected)


@pytest.mark.parametrize(("layout", "pad"), [("row", 1), ("column", 2), ("swizzled", 0), ("accumulator", 0)])
def test_a_layout_changes_no_result(layout, pad):
    @kernel
    def case(x: In("f32[16, 24]"), y: Out("f32[16, 16]"), z: Out("f32[5, 12]")):
        tiles = sl.shared((2, 16, 24), layout=layout, pad=pad)
        for stage in range(2):
            tiles[stage] = x + stage
        y[:] = tiles[0] @ tiles[1].T + (tiles[0] @ x.T).T
        z[:] = tiles[1, 3:8, 1::2]

    run = run_strictly(case)
    x = run.inputs["x"].astype(np.float64)
    run.assert_tile("y", x @ (x + 1).T + x @ x.T)
    run.assert_tile("z", x[3:8, 1::2] + 1)


@pytest.mark.parametrize(("dtype", "n"), [(np.float16, 16), (ml_dtypes.bfloat16, 13)])
def test_16_bit_arrays_round_once_and_pack_where_they_can(dtype, n):
    @kernel
    def case(x: In("t[5, n]"), y: Out("t[5, n]"), *, n: int = 1, t: Literal["f32", "f16", "bf16"] = "f32"):
        tile = sl.shared((8, n), x.dtype)
        tile[:] = x[0:8]
        y[0:8] = tile * 3

    x = RNG.standard_normal((5, n)).astype(dtype)
    run = run_strictly(case, inputs={"x": x})
    assert run.tiles["y"].tobytes() == (x.astype(np.float32) * 3).astype(dtype).tobytes()
    assert ("store_half" in cpp_of(case, params=run.params)) == bool(n % 2)


def test_lengths_and_addresses_may_come_from_arrays():
    @kernel
    def case(
        x: In("f32[9, 8]"),
        order: In("i32[9]", default=lambda rng: rng.permutation(9)),
        length: In("i32[1]", default=lambda: [6]),
        bias: In("f32[8]", optional=True),
        y: Out("f32[8]"),
        gathered: Out("f32[9, 8]"),
    ):
        total = sl.shared(8)
        total[:] = 0.0 if bias is None else bias
        for start in range(0, length[0], 4):
            total += sl.row_sum(x[: length[0]][start : start + 4].T)
        y[:] = total
        gathered[:] = sl.from_function(lambda i, j: x[order[i], j] if j > 2 else -1.0, (9, 8))

    run = run_strictly(case)
    x = run.inputs["x"]
    run.assert_tile("y", x[:6].sum(axis=0))
    run.assert_tile("gathered", np.where(np.arange(8) > 2, x[run.inputs["order"]], -1))
    run_strictly(case, inputs={"x": x, "bias": np.ones(8)}).assert_tile("y", x[:6].sum(axis=0) + 1)


def test_functions_keep_their_stated_errors():
    ulps = {"exp": 1.5, "exp2": 2.5, "log": 1.5, "sqrt": 0.625, "rsqrt": 2, "sin": 2, "cos": 2}

    @kernel
    def case(x: In("f32[512]"), y: Out("f32[8, 512]")):
        for row, name in enumerate(ulps):
            y[row] = getattr(sl, name)(x)
        y[7] = sl.exp2(x, fast=True)

    x = np.float32(np.geomspace(1e-3, 80, 512))
    got, exact = run_strictly(case, inputs={"x": x}).tiles["y"], x.astype(np.float64)
    for row, (name, limit) in enumerate([*ulps.items(), ("exp2", 2.5)]):
        want = exact**-0.5 if name == "rsqrt" else getattr(np, name)(exact)
        assert (np.abs(got[row] - want) <= limit * np.spacing(np.abs(np.float32(want)))).all(), name


@kernel
def counting(y: Out("f32[3, 8]")):
    for block in sl.blocks(3):
        total = sl.shared(8)
        total[:] = sl.arange(8) + 100 * block
        with sl.stage("count"):
            for _ in range(5):
                total += 10
                sl.debug_tile("total", total)
        sl.debug_tile("square", total[:, None] - total)
        y[block] = total


@pytest.mark.parametrize(
    ("params", "starts"),
    [
        ({}, {"total_first": 10, "total_last": 50}),
        ({"dump_block": 2, "dump_iterations": "3,1"}, {"total_3": 240, "total_1": 220}),
    ],
)
def test_the_chosen_block_and_iterations_are_dumped(params, starts):
    run = run_strictly(counting, params=params, settings={"clusters": 2})
    for name, start in starts.items():
        run.assert_tile(name, start + np.arange(8))
    run.assert_tile("e0", next(iter(starts.values())) + np.arange(8))
    run.assert_tile("d0", np.arange(8)[:, None] - np.arange(8))


def test_dumps_and_stages_compile_out():
    text = cpp_of(counting, params={"dumps": False, "stages": False})
    assert "STAGE" not in text and "0xe0000000" not in text
    assert "SIMT_STAGE_START(count)" in cpp_of(counting)


def test_a_fault_points_at_the_python_line():
    @kernel
    def case(x: In("i32[1]"), y: Out("i32[1]")):
        while x[0] > 0:
            y[0] = max(y[0], x[0])

    run = simt.run(case, inputs={"x": [1]}, max_cycles=5000)
    assert run.status == "timeout" and "test_operations.py:" in run.message


def test_launches_share_device_arrays():
    @kernel
    def add_into(x: In("f32[n]"), total: InOut("f32[n]"), *, n: int = 1):
        total += x

    device = sl.Device(settings={"cores": 2})
    doubled, total, x = device.array(np.zeros(20)), device.array(np.ones(20)), np.arange(20)
    device.launch("vector_add", {"a": x, "b": x, "c": doubled}).assert_ok()
    for _ in range(2):
        device.launch(add_into, {"x": doubled, "total": total}).assert_ok()
    assert total.numpy().tolist() == (4 * x + 1).tolist()
    with pytest.raises(simt.SimtError, match="input 'total' is missing"):
        device.launch(add_into, {"x": doubled})
    with pytest.raises(simt.SimtError, match="its device array is f32 3"):
        device.launch("vector_add", {"a": x, "b": x, "c": device.array(np.zeros(3))})


def test_a_product_of_96_rows_takes_fewer_instructions_than_one_of_128():
    @kernel
    def case(y: Out("f32[rows, 64]"), *, rows: int = 8):
        a, b = sl.shared((rows, 128)), sl.shared((128, 64))
        a[:], b[:] = 1.0, 2.0
        y[:] = a @ b

    small, large = (run_strictly(case, config="virgo-flash", params={"rows": rows}) for rows in (96, 128))
    small.assert_tile("y", np.full((96, 64), 256))
    assert small.warp_instructions < large.warp_instructions
