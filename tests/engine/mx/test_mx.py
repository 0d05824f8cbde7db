"""MX-Gemmini, driven by a C++ program, against a NumPy model."""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import simt
from kernels.mx.hosts.unit import (
    BF16,
    DTYPES,
    FP4,
    FP6,
    FP8,
    nibbles,
    packed_tables,
    product,
    requantize,
    values,
)
from simt.target.formats import MX_FORMATS
from tests.helpers.muon_programs import elf, run_muon

PLAYER = Path(__file__).with_name("player.cpp")
SCRIPT, A, B, OUTPUT_SCALES = 0x2000_0000, 0x2100_0000, 0x2200_0000, 0x2300_0000
HOST = 1 << 32
STORE, WINDOW, STORE_GLOBAL = 1, 3, 4
WAIT, WAIT_FOR_LOOPS = [(2, 0x84020, 0)], [(2, 0x84028, 0)]
A_SCALES, B_SCALES, B_TABLES, A_TABLES, C_TABLES = 0x8A000, 0x88000, 0x84080, 0x84380, 0x84680
C_ROW, CISC, BLOCK = 2048, 0x84030, 16 << 48 | 16 << 32
LOAD, COMPUTE, COMPUTE_AND_STORE, STORE_ONLY = 0x2E0, 0x2B8, 0x238, 0x278


def words(address, data):
    return [(STORE, address + 4 * i, word) for i, word in enumerate(np.frombuffer(data.tobytes(), "<u4"))]


def command(funct, rs1=0, rs2=0):
    return [*words(0x84010, np.array([rs1, rs2], "<u8")), (STORE, 0x84000, funct << 25 | 0x7B)]


def formats(a, b, output):
    return command(0, 1 << 16 | output << 14 | b << 12 | a << 10 | 4, 1 << 48)


def counters(i, j, k, granularity=1, restarts=False):
    """A's scales are in its second buffer, and B's in its first."""
    fields = restarts << 62 | 1 << 60 | k << 51 | j << 42 | i << 33
    return command(26, fields | HOST + OUTPUT_SCALES, granularity)


def loop(bounds, stages, adds=0, a_row=0):
    i, j, k = bounds
    rows = command(24, a_row, 8192)
    return command(9, 0, k << 32 | j << 16 | i) + rows + command(8, adds, C_ROW << 32 | stages)


def play(script, loads=None, dumps=None, **options):
    loads = {hex(SCRIPT): np.array([*script, (0, 0, 0)], np.uint32), **(loads or {})}
    options = {"config": "muon", "functional": True, "max_cycles": 10**6} | options
    return simt.run(PLAYER, loads=loads, dumps=dumps or {}, **options)


class Gemm:
    """Not square, so that swapping the two sides shows."""

    def __init__(self, format, output, m=None, n=128, k=64, adjust=None):
        random, edge = np.random.default_rng(format), 16 if format == FP8 else 32
        m = m or 2 * edge
        self.bounds = m // edge, n // edge, k // 16
        a, b = (random.integers(0, 256 if format == FP8 else 16, s, np.uint8) for s in ((m, k), (k, n)))
        scales = [random.integers(120, 134, (k // 32, size), np.uint8) for size in (m, n)]
        tables = random.integers(0, 64, (3, 64, 16), np.uint8)
        tables[:2] &= 0x2F  # below 2
        rows, columns = np.arange(m) // 2, np.arange(n) // 2
        if format == FP8:
            a, b = a & 0xBF, b & 0xBF
        if adjust:
            adjust(a, b)
        operands = (tables[1][rows[:, None], a], tables[0][columns, b]) if format == FP6 else (a, b)
        self.c = product(*(values(codes, format) for codes in operands), *scales)
        self.output_tables = values(tables[2][rows], FP6)
        if format != FP8:
            a, b = nibbles(a), np.ascontiguousarray(nibbles(b.T).T)
        self.loads = {hex(A): a, hex(B): b}
        self.setup = formats(format, format, output) + counters(*self.bounds)
        for state, matrix in enumerate((a, b)):
            self.setup += command(0, 16 << 16 | state << 3 | 1, matrix.shape[1])
        self.setup += command(10, HOST + A, HOST + B) + command(12, k, b.shape[1])
        self.configuration = self.setup
        self.setup = self.configuration + loop(self.bounds, LOAD) + WAIT
        self.scales = words(A_SCALES + 0x800, scales[0]) + words(B_SCALES, scales[1])
        self.tables = words(B_TABLES, packed_tables(tables)) * (format == FP6)

    def script(self, stages=COMPUTE_AND_STORE, **options):
        return self.setup + self.scales + self.tables + loop(self.bounds, stages, **options)


def kinds_of(run):
    assert run.status == "ok", run.message
    return {finding["kind"] for finding in run.findings}


def assert_clean(run):
    assert (run.status, list(run.findings)) == ("ok", []), run.message


@pytest.mark.parametrize("format", [FP8, FP6, FP4])
def test_every_code_has_the_value_that_ml_dtypes_gives(format):
    codes = range(1 << MX_FORMATS[format].bits)
    ours = np.array([MX_FORMATS[format].value(code) for code in codes])
    np.testing.assert_array_equal(ours, values(codes, format))
    info = ml_dtypes.finfo(DTYPES[format])
    assert MX_FORMATS[format][1:4] == (info.bits, info.nexp, info.nmant)


@pytest.mark.parametrize("functional", [True, False])
@pytest.mark.parametrize("format", [FP8, FP6, FP4])
def test_a_product_is_exact_and_clean(format, functional):
    gemm = Gemm(format, BF16)
    dumps = {"c": f"shared+{16 * C_ROW:#x}:u16:{len(gemm.c)}x128"}
    run = play(gemm.script() + WAIT, gemm.loads, dumps, functional=functional, sanitize=True)
    assert_clean(run)
    np.testing.assert_array_equal(run.tiles["c"], gemm.c.astype(ml_dtypes.bfloat16).view(np.uint16))
    assert run.counters["gemmini"]["macs"] == gemm.c.size * 64


@pytest.mark.parametrize("functional", [True, False])
def test_sums_near_the_array_s_limit_are_exact(functional):
    def plant(a, b):
        a[3, 2], b[2, ::3] = 0x54, 0x55  # 12 and 13

    gemm = Gemm(FP8, BF16, adjust=plant)
    dumps = {"c": f"shared+{16 * C_ROW:#x}:u16:{len(gemm.c)}x128"}
    run = play(gemm.script() + WAIT, gemm.loads, dumps, functional=functional)
    assert_clean(run)
    np.testing.assert_array_equal(run.tiles["c"], gemm.c.astype(ml_dtypes.bfloat16).view(np.uint16))


@pytest.mark.parametrize("format", [FP8, FP6, FP4])
def test_a_requantized_product_and_its_scales_are_exact(format):
    gemm = Gemm(format, format)
    codes, scales = requantize(gemm.c, format, gemm.output_tables)
    if format == FP8:
        scales = scales.reshape(len(scales), -1, 2).transpose(1, 0, 2)
    else:
        codes, scales = nibbles(codes), scales.T
    dumps = {"c": f"shared+{16 * C_ROW:#x}:u8:{len(codes)}x128", "s": f"{OUTPUT_SCALES:#x}:u8:{scales.size}"}
    script = gemm.script(COMPUTE) + WAIT + loop(gemm.bounds, STORE_ONLY) + WAIT
    run = play(script, gemm.loads, dumps, sanitize=True)
    assert_clean(run)
    np.testing.assert_array_equal(run.tiles["c"], codes)
    np.testing.assert_array_equal(run.tiles["s"].ravel(), scales.ravel())


@pytest.mark.parametrize("functional", [True, False])
@pytest.mark.parametrize("format", [FP8, FP6, FP4])
def test_the_window_requantizes_what_a_warp_stores(format, functional):
    random = np.random.default_rng(0)
    x = np.ldexp(random.normal(size=(32, 32)), random.integers(-18, 3, (32, 32))).astype(ml_dtypes.bfloat16)
    tables = random.integers(0, 64, (64, 16), np.uint8)
    codes, scales = requantize(x.astype(np.float64), format, values(tables[np.arange(32) // 2], FP6))
    codes, place = (codes, 0x100) if format == FP8 else (nibbles(codes), 0x80)
    script = words(C_TABLES, packed_tables(tables)) + formats(format, format, format) + counters(1, 1, 1)
    script += [(WINDOW, 0x40200 + offset, A + offset) for offset in range(0, x.nbytes, 32)]
    dumps = {"c": f"shared+{place:#x}:u8:{len(codes)}x32", "s": f"{OUTPUT_SCALES:#x}:u8:32x1"}
    run = play(script, {hex(A): x}, dumps, functional=functional)
    assert_clean(run)
    np.testing.assert_array_equal(run.tiles["c"], codes)
    np.testing.assert_array_equal(run.tiles["s"], scales)


@pytest.mark.parametrize("functional", [True, False])
def test_one_block_of_nibbles_can_be_stored(functional):
    gemm = Gemm(FP4, BF16, m=32, n=32)
    run = play(
        gemm.script() + WAIT, gemm.loads, {"c": f"shared+{16 * C_ROW:#x}:u16:32x32"}, functional=functional
    )
    assert_clean(run)
    np.testing.assert_array_equal(run.tiles["c"], gemm.c.astype(ml_dtypes.bfloat16).view(np.uint16))


@pytest.mark.parametrize("functional", [True, False])
def test_cisc_words_load_multiply_and_store_a_tile_of_8_blocks_each_way(functional):
    gemm = Gemm(FP8, BF16, m=128, k=128)
    script = [*gemm.configuration, (STORE, CISC, 15 << 16 | 10), *WAIT, *gemm.scales]
    script += [(STORE, CISC, 4 << 24 | 15 << 16 | 1), *WAIT_FOR_LOOPS, *WAIT]
    run = play(script, gemm.loads, {"c": "shared+0x8000:u16:128x128"}, functional=functional)
    assert_clean(run)
    np.testing.assert_array_equal(run.tiles["c"], gemm.c.astype(ml_dtypes.bfloat16).view(np.uint16))


@pytest.mark.parametrize("functional", [True, False])
def test_mvout_copies_the_scratchpads_bytes(functional):
    data = np.random.default_rng(0).integers(0, 256, (16, 32), np.uint8)
    wide = 16 << 48 | 32 << 32 | 100
    script = command(0, 16 << 16 | 1, 32) + command(0, 2, 48) + command(2, HOST + A, wide)
    script += command(3, HOST + B, wide) + WAIT
    run = play(script, {hex(A): data}, {"b": f"{B:#x}:u8:16x48"}, functional=functional, sanitize=True)
    assert_clean(run)
    np.testing.assert_array_equal(run.tiles["b"], np.pad(data, ((0, 0), (0, 16))))


@pytest.mark.parametrize("address", [0x84000, 0x84010, CISC, B_TABLES])
def test_a_register_that_is_only_written_reads_as_zero(address):
    body = f"lanes 1; li a0, 7; sw.shared a0, 0x84010(zero); lw.shared a0, {address}(zero)"
    assert run_muon(f"{body}; addi a0, a0, 1; record a0").recorded()[0] == 1


@pytest.mark.parametrize(("stages", "each"), [(COMPUTE, 16 * 8 * 8 * 2), (STORE_ONLY, 2 * 128 * 128 // 32)])
def test_a_block_product_takes_16_cycles_and_a_group_2(stages, each):
    gemm = Gemm(FP8, BF16, m=128, k=32)

    def cycles(count):
        again = loop(gemm.bounds, stages)
        run = play(gemm.script(stages) + again + again[-1:] * count + WAIT, gemm.loads, functional=False)
        assert_clean(run)
        return run.cycles

    assert cycles(16) - cycles(8) == pytest.approx(8 * each, abs=64)  # a trip of the polling loop


def test_a_store_follows_an_earlier_loops_loads_of_its_rows():
    gemm = Gemm(FP8, BF16)
    late_load = (
        command(10, HOST + 0x2400_0000, 0) + command(12, 64) + loop((32, 1, 4), LOAD, a_row=C_ROW - 1536)
    )
    script = gemm.script(COMPUTE) + WAIT + late_load + loop(gemm.bounds, STORE_ONLY) + WAIT
    run = play(script, gemm.loads, {"c": f"shared+{16 * C_ROW:#x}:u16:32x128"}, functional=False)
    np.testing.assert_array_equal(run.tiles["c"], gemm.c.astype(ml_dtypes.bfloat16).view(np.uint16))


def _hazards():
    fp8, fp6 = Gemm(FP8, BF16), Gemm(FP6, BF16)
    compute = loop(fp8.bounds, COMPUTE)
    sixteens = {hex(A): np.full(2048, 0x58, np.uint8), hex(B): np.full(8192, 0x58, np.uint8)}
    return {
        "mx-out-of-step": (fp8.setup + fp8.scales + loop((2, 8, 2), COMPUTE), fp8.loads),
        "mx-many-scales": (
            formats(FP8, FP8, BF16)
            + counters(8, 1, 40)
            + words(A_SCALES + 0x800, np.zeros(2048, "u1"))
            + words(B_SCALES, np.zeros(320, "u1"))
            + loop((8, 1, 40), COMPUTE),
            {},
        ),
        "mx-mixed-row": (words(B_SCALES, np.zeros(8, "u1")) + words(B_SCALES + 24, np.zeros(8, "u1")), {}),
        "mx-in-use": (fp8.script(COMPUTE) + fp8.scales[:4], fp8.loads),
        "mx-wrong-banks": (fp6.script(COMPUTE, a_row=4096), fp6.loads),
        "mx-overflow": (fp8.script(COMPUTE), sixteens),
        "mx-unwritten-scales": (fp8.scales[:-4] + fp8.setup + compute, fp8.loads),
        "mx-unwritten-tables": (fp6.setup + fp6.scales + loop(fp6.bounds, COMPUTE), fp6.loads),
        "mx-unwritten-sums": (fp8.script(COMPUTE, adds=1), fp8.loads),
        "mx-unflushed": ([(STORE_GLOBAL, A + 0x7C0, 1), *fp8.setup], fp8.loads),
    }


HAZARDS = _hazards()


@pytest.mark.parametrize("kind", HAZARDS)
def test_a_hazard_is_a_finding(kind):
    script, loads = HAZARDS[kind]
    run = play(script + WAIT, loads)
    assert (run.status, [finding["kind"] for finding in run.findings]) == ("ok", [kind])


def test_the_idle_scale_buffer_may_be_written_during_a_loop():
    gemm = Gemm(FP8, BF16)
    assert_clean(play(gemm.script() + words(A_SCALES, np.zeros(16, "u1")) + WAIT, gemm.loads))


def test_a_product_that_overtakes_its_loads_is_a_finding():
    gemm = Gemm(FP8, BF16, m=128, k=256)
    script = gemm.setup[: -len(WAIT)] + loop(gemm.bounds, COMPUTE) + WAIT
    run = play(gemm.scales + script, gemm.loads, functional=False)
    assert "mx-early-product" in [finding["kind"] for finding in run.findings]


@pytest.mark.parametrize(("adds", "kinds"), [(0, ["mx-early-store"]), (1, [])])
def test_only_adding_products_hold_back_a_later_loops_store(adds, kinds):
    gemm = Gemm(FP8, BF16, m=128, k=32)
    store = [(STORE, 0x84018, STORE_ONLY), command(8)[-1]]  # its slot has the first product's bounds
    script = gemm.script(COMPUTE) + WAIT + loop(gemm.bounds, COMPUTE, adds) + store + WAIT
    assert kinds_of(play(script, gemm.loads, functional=False)) == set(kinds)


def _pairs_of_commands():
    """What follows a whole product, and whether it depends on timing."""
    fp8, fp6 = Gemm(FP8, BF16), Gemm(FP6, FP6)
    load, compute, store = (loop(fp8.bounds, stages) for stages in (LOAD, COMPUTE, STORE_ONLY))
    load = command(10, HOST + A, HOST + B) + command(12, 64, 128) + load
    last_word = [(STORE, C_TABLES + 0x2FC, 0)]
    return {
        "load, product": (fp8, load + compute, True),
        "load, count, product": (fp8, load + WAIT_FOR_LOOPS + compute, False),
        "product, store": (fp8, compute + store, True),
        "product, count, store": (fp8, compute + WAIT_FOR_LOOPS + store, False),
        "adding product, store": (fp8, loop(fp8.bounds, COMPUTE, adds=1) + store, False),
        "store, funct 26, product": (fp8, store + counters(*fp8.bounds) + compute, True),
        "store, count, product": (fp8, store + WAIT_FOR_LOOPS + compute, True),
        "product, scales": (fp8, compute + fp8.scales[:4], True),
        "product, output tables": (fp6, loop(fp6.bounds, COMPUTE) + last_word, False),
        "store, output tables": (fp6, loop(fp6.bounds, STORE_ONLY) + last_word, True),
    }


PAIRS = _pairs_of_commands()


@pytest.mark.parametrize("functional", [True, False])
@pytest.mark.parametrize("pair", PAIRS)
def test_the_sanitizer_reports_what_depends_on_timing_as_a_race_alone(pair, functional):
    gemm, script, is_race = PAIRS[pair]
    run = play(gemm.script() + WAIT + script + WAIT, gemm.loads, functional=functional, sanitize=True)
    assert kinds_of(run) == ({"race"} if is_race else set())


@pytest.mark.parametrize("pair", ["product, output tables", "store, output tables"])
def test_only_the_tables_that_a_loop_reads_are_in_use(pair):
    gemm, script, is_in_use = PAIRS[pair]
    run = play(gemm.script() + WAIT + script + WAIT, gemm.loads)
    assert kinds_of(run) == ({"mx-in-use"} if is_in_use else set())


@pytest.mark.parametrize(
    ("last_a", "last_b", "scale", "total"),
    [(4, 4, 127, 256), (15, 16, 127, 480), (16, 16, 127, None), (4, 4, 245, 2.0**126), (4, 4, 247, None)],
)
def test_the_last_sum_is_bf16_so_it_may_reach_256(last_a, last_b, scale, total):
    """Fifteen products of 16 make 240."""
    gemm, a, b = Gemm(FP8, BF16, k=32), np.full((32, 32), 4.0), np.full((32, 128), 4.0)
    a[:, 15], a[:, 16:], b[15] = last_a, 0, last_b
    loads = {hex(A): a.astype(DTYPES[FP8]).view("u1"), hex(B): b.astype(DTYPES[FP8]).view("u1")}
    scales = words(A_SCALES + 0x800, np.full(32, scale, "u1")) + words(B_SCALES, np.full(128, 127, "u1"))
    script = gemm.setup + scales + loop(gemm.bounds, COMPUTE_AND_STORE) + WAIT
    run = play(script, loads, {"c": f"shared+{16 * C_ROW:#x}:bf16:32x128"})
    assert kinds_of(run) == (set() if total else {"mx-overflow"})
    assert total is None or (run.tiles["c"].astype(float) == total).all()


def test_a_restart_of_the_output_scales_does_not_overtake_a_store():
    gemm = Gemm(FP4, FP4, m=128)
    restart = counters(*gemm.bounds, restarts=True)
    script = gemm.script() + restart + WAIT + loop(gemm.bounds, STORE_ONLY) + restart + WAIT
    scales = requantize(gemm.c, FP4)[1].T.ravel()
    for functional in (True, False):
        run = play(script, gemm.loads, {"s": f"{OUTPUT_SCALES:#x}:u8:1024"}, functional=functional)
        np.testing.assert_array_equal(run.tiles["s"].ravel(), np.pad(scales, (0, 512)))


def test_a_store_whose_bounds_are_not_the_counters_is_a_finding():
    run = play(formats(FP8, FP8, BF16) + counters(2, 8, 1) + loop((4, 4, 1), STORE_ONLY) + WAIT)
    assert (run.status, [finding["kind"] for finding in run.findings]) == ("ok", ["mx-out-of-step"])


@pytest.mark.parametrize("address", [A_SCALES, CISC])
def test_lanes_that_all_drive_the_unit_are_a_finding(address, tmp_path):
    program = tmp_path / "lanes.elf"
    program.write_bytes(elf(f"lanes 3; li a0, 8; sw.shared a0, {address}(zero)"))
    assert [finding["kind"] for finding in simt.run(program, config="muon").findings] == ["mx-many-lanes"]


FAULTS = {
    "mix of formats": formats(FP8, FP4, BF16) + loop((1, 1, 1), COMPUTE),
    "a C of 256 x 128": formats(FP4, FP4, BF16) + loop((8, 4, 1), COMPUTE),
    "the accumulator cannot hold": formats(FP8, FP8, BF16) + loop((16, 8, 1), COMPUTE),
    "or bf16": formats(FP4, FP4, FP8) + counters(2, 2, 1) + loop((2, 2, 1), STORE_ONLY),
    "more than the 64 tables": formats(FP6, FP6, BF16) + counters(4, 4, 1, 0) + loop((4, 4, 1), COMPUTE),
    "a store of 4 x 2 blocks": formats(FP8, FP8, BF16) + counters(4, 2, 1) + loop((4, 2, 1), STORE_ONLY),
    "add 0x100000000": command(10, A, HOST + B),
    "breaks a pair": [(STORE, A_SCALES, 0), (STORE, B_SCALES, 0)],
    "window cannot take": [*formats(FP4, FP4, BF16), *WAIT, (WINDOW, 0x40000, A)],
    "mvout (funct 3": command(3, HOST + A, BLOCK | 1 << 31),
    "is given 0x0,": command(3, 0, BLOCK),
    "preload (funct 6": command(6, BLOCK, BLOCK | 1 << 31),
    "opcode 12": [*command(11, 0, HOST + A), (STORE, CISC, 12)],
    "is not defined": [(STORE, CISC, 0x20)],
    "use no bias": command(11, HOST + A) + loop((1, 1, 1), COMPUTE ^ 0x20),
    "no bias, padding, transpose": loop((1, 1, 1), COMPUTE | 1),
}


@pytest.mark.parametrize("functional", [True, False])
@pytest.mark.parametrize("words", FAULTS)
def test_what_is_not_supported_is_a_fault_with_a_cure(words, functional):
    run = play(FAULTS[words] + WAIT, functional=functional)
    assert run.status == "fault"
    assert all(part in run.message for part in ("MX unit", words, "fix:")), run.message


@pytest.mark.parametrize(("golden", "status"), [(7, "pass"), (8, "fail")])
def test_conformance_compares_a_program_with_its_golden_tensor(tmp_path, golden, status):
    for folder in ("fused", "golden-tensors"):
        (tmp_path / folder).mkdir()
    program = elf("li a0, 7; sw.global a0, 0x40000000(zero); fence")
    (tmp_path / "fused/mxgemm.fp6.singletile.tm32tn64tk16.requant.soc.elf").write_bytes(program)
    np.uint32([golden]).tofile(tmp_path / "golden-tensors/C_out.mxgemm.fp6.m32n64k16.projout.bin")
    assert [verdict.status for verdict in simt.conformance(tmp_path, functional=True)] == [status]
