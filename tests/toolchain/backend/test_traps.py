"""Where clang, left to itself, would give a SIMT core or Muon's number formats the wrong code."""

import re

import ml_dtypes
import numpy as np
import pytest

from simt import SimtError
from simt.program import program_from_elf
from simt.target.config import load_config
from simt.target.target import target_for
from simt.toolchain.backend import to_assembly, to_ir
from simt.toolchain.flags import C, common_flags
from simt.toolchain.tools import bundled_compiler
from tests.toolchain.backend.lanes import CORES, LANES, PRELUDE, build, outputs, run

SHARED = "__attribute__((address_space(1)))"


def bits(values):
    return np.asarray(values, np.float32).astype(ml_dtypes.bfloat16).view(np.uint16).tolist()


def assembly(folder, source):
    target, compiler = target_for(load_config("muon")), bundled_compiler()
    (file := folder / "kernel.c").write_text(PRELUDE + source)
    module = to_ir(compiler, [*C, "-O3", *common_flags(target.recipe)], file, target)
    return to_assembly(compiler, {file: module}, target)[file]


@pytest.mark.parametrize("core", CORES)
def test_the_optimiser_does_not_keep_apart_the_lanes_that_the_source_brings_together(tmp_path, core):
    source = """volatile u32 trips = 3;
    void lane(u32 n, volatile u32 *out) {
      for (u32 i = 0, end = trips; i < end; i++) {
        if (n == 0) out[8] = i;
        out[i] = MASK;
      }
      if (n == 0) out[9] = 1;
      out[3] = MASK;
      if (n == 0) out[10] = 1;
    }"""
    assert outputs(tmp_path, core, source, 4, cflags=["-O3"]) == [[2 ** LANES[core] - 1] * 4] * LANES[core]


@pytest.mark.parametrize("core", CORES)
def test_what_a_lane_reads_from_its_own_stack_is_not_uniform(tmp_path, core):
    source = """void lane(u32 n, volatile u32 *out) {
      volatile u32 own = n;
      out[0] = 0;
      if (own & 1) out[0] = 7;
    }"""
    assert outputs(tmp_path, core, source) == [[7 * (n & 1)] for n in range(LANES[core])]


def test_bf16_constants_and_conversions_are_not_folded_as_ieee_half(tmp_path):
    # 0x3c00 is 1.0 as an IEEE half, 0x4000 is 2.0, and 0x7c00 is infinity.
    source = """
    #define BITS(value) __builtin_bit_cast(unsigned short, (_Float16)(value))
    void lane(u32 n, u32 *out) {
      _Float16 x = n;
      out[0] = BITS(x * (_Float16)0.0078125f);
      out[1] = BITS(x + (_Float16)1.5);
      out[2] = BITS(n > 3);
      out[3] = BITS(x * (_Float16)0x1p121f > (_Float16)0x1p121f ? 3.0f : -1.0f);
      out[4] = BITS((int)(n * 1001 + 259));
      out[5] = (int)(_Float16)(short)(n * 2 + 257);
      out[6] = __builtin_bit_cast(u32, (float)x);
    }"""
    lanes = np.arange(16, dtype=np.float32)
    rounded = (2 * lanes + 257).astype(ml_dtypes.bfloat16).astype(int).tolist()
    columns = [lanes / 128, lanes + 1.5, lanes > 3, np.where(lanes > 1, 3, -1), lanes * 1001 + 259]
    expected = [*map(bits, columns), rounded, lanes.view(np.uint32).tolist()]
    assert outputs(tmp_path, "muon", source, 7) == np.transpose(expected).tolist()


def test_long_copies_and_fills_stay_in_shared_memory(tmp_path):
    source = f"""typedef struct {{ u32 words[60]; }} Row;
    void lane(u32 n, u32 *out) {{
      {SHARED} Row *rows = ({SHARED} Row *)(n * 1024);
      for (u32 i = 0; i < 60; i++) out[100 + i] = n + i;
      rows[0] = *(Row *)(out + 100), rows[2] = (Row){{}};
      __asm__ volatile("" ::: "memory");
      rows[1] = rows[0];
      __asm__ volatile("" ::: "memory");
      *(Row *)out = rows[1];
      out[60] = rows[2].words[59];
    }}"""
    assert outputs(tmp_path, "muon", source, 61) == [[*range(n, n + 60), 0] for n in range(16)]


def test_variables_keep_their_own_symbols_and_arrays_start_on_a_line(tmp_path):
    source = """static volatile u32 a = 1, b = 2, c = 3; u32 odd[3] = {1}, row[16] = {1}, zeros[17];
    u32 tail[3];
    void lane(u32 n, u32 *out) { *out = a + b + c + odd[n % 3] + row[n] + zeros[n] + tail[n % 3]; }"""
    assert outputs(tmp_path, "muon", source) == [[6 + (n % 3 == 0) + (n == 0)] for n in range(16)]
    program = program_from_elf((tmp_path / "lane.elf").read_bytes(), "test")
    assert program.resolve("row") % 64 == program.resolve("zeros") % 64 == 0


def test_a_trap_is_a_fault_and_not_a_pass(tmp_path):
    assert run(tmp_path, "muon", "void lane(u32 n, u32 *out) { __builtin_debugtrap(); }").status == "fault"


def test_a_variable_in_shared_memory_is_refused(tmp_path):
    with pytest.raises(SimtError, match="a variable in shared memory"):
        build(tmp_path, "muon", f"{SHARED} u32 row[16]; void lane(u32 n, u32 *out) {{ row[n] = n; }}")


_LAUNCH = """
void mu_schedule(void (*)(void *, u32, u32, u32), void *, u32);
static void kernel(void *argument, u32 thread, u32 threads, u32 block) {{
  volatile u32 *data = argument;
  {body}
}}
int main() {{ mu_schedule(kernel, 0, {warps}); {more} }}
"""
_SWAP = """u32 held[64];
  _Pragma("unroll") for (int i = 0; i < 64; i++) held[i] = data[i];
  _Pragma("unroll") for (int i = 0; i < 64; i++) data[i] = held[63 - i];"""


@pytest.mark.parametrize(("warps", "budget"), [(8, 31), (4, (254 - 4 * 7) // 4)])
def test_a_launch_of_fewer_warps_gives_each_more_registers(tmp_path, warps, budget):
    text = assembly(tmp_path, _LAUNCH.format(body=_SWAP, warps=warps, more=""))
    names = set(target_for(load_config("muon")).isa.registers) - {"zero"}
    assert len(names.intersection(re.findall(r"\w+", text))) == budget


def test_too_many_registers_is_an_error_that_counts_them(tmp_path):
    named = ";".join(f"li x{number}, 0" for number in range(100, 110))
    with pytest.raises(SimtError, match="needs 41 registers a warp, and 8 warps on a core get 31 each"):
        assembly(tmp_path, _LAUNCH.format(body=f'{_SWAP} __asm__("{named}");', warps=8, more=""))


@pytest.mark.parametrize(
    ("condition", "more", "splits"),
    [
        ("thread / 16 == data[block] + threads", "", False),
        ("thread % 64 < 32", "", False),
        ("thread > 47", "", False),
        ("thread > 48", "", True),
        ("thread + 1 < 32", "", True),
        ("thread / 8 == 1", "", True),
        ("threads == 1", "void (*volatile other)(void *, u32, u32, u32) = kernel;", True),
    ],
)
def test_only_a_launch_makes_a_kernels_arguments_uniform(tmp_path, condition, more, splits):
    text = assembly(tmp_path, _LAUNCH.format(body=f"if ({condition}) data[0] = 1;", warps=8, more=more))
    assert ("vx_split" in text) == splits


def test_a_function_that_is_a_launchs_argument_is_promised_nothing(tmp_path):
    source = """void mu_schedule(void (*)(void *, u32, u32, u32), void *, u32);
    void kernel(void *, u32, u32, u32);
    static void helper(u32 each, volatile u32 *out) { if (each) *out = 1; }
    int main() { mu_schedule(kernel, helper, 8); }"""
    assert "vx_split" in assembly(tmp_path, source)


@pytest.mark.parametrize("core", CORES)
def test_the_variables_of_a_large_frame_lie_where_clang_counts_on(tmp_path, core):
    source = """
    APART void fill(volatile u32 *to, u32 count, u32 first) { while (count--) to[count] = first + count; }
    #define FRAME(name, alignment) APART void name(u32 *out) { \\
      _Alignas(alignment) volatile u32 a[4], b[9], c[700], d[5]; \\
      fill(a, 4, 100), fill(b, 9, 200), fill(c, 700, 1000), fill(d, 5, 300); \\
      out[0] = a[1], out[1] = b[2], out[2] = c[699], out[3] = d[1], out[4] = a[3]; }
    FRAME(plain, 4) FRAME(aligned, 64)
    void lane(u32 n, u32 *out) { plain(out), aligned(out + 5); }"""
    assert outputs(tmp_path, core, source, 10) == [[101, 202, 1699, 301, 103] * 2] * LANES[core]


def test_a_pointer_that_is_uniform_in_a_loop_is_not_so_after_it(tmp_path):
    source = """APART u32 one(void) { return 1; } APART u32 two(void) { return 2; }
    u32 (*volatile table[])(void) = {one, two};
    void lane(u32 n, u32 *out) {
      u32 (*last)(void), i = 0;
      _Pragma("nounroll") do last = table[i % 2]; while (i++ < n);
      *out = last();
    }"""
    assert outputs(tmp_path, "vortex", source) == [[1 + n % 2] for n in range(8)]


@pytest.mark.parametrize("core", CORES)
def test_a_mask_that_an_arm_sets_by_hand_is_kept(tmp_path, core):
    source = """volatile u32 yes = 1;
    #define TMC(mask) __asm__ volatile(".insn r 0x0b, 0, 0, x0, %0, x0" :: "r"(mask) : "memory")
    APART void first_three(u32 wanted) { if (wanted) TMC(7); }
    void lane(u32 n, volatile u32 *out) {
      u32 everyone = MASK;
      out[0] = out[1] = 0;
      if (n < yes + 98) first_three(yes);
      if (n != 1) { if (n == 99) __builtin_trap(); out[0] = 1; }
      TMC(everyone);
      if (n & 1) { u32 odd = MASK; TMC(2); out[1] = 1; TMC(odd); }
    }"""
    assert outputs(tmp_path, core, source, 2) == [[n in (0, 2), n == 1] for n in range(LANES[core])]


def test_fast_math_makes_no_constant_of_ieee_half(tmp_path):
    source = """void lane(u32 n, u32 *out) {
      volatile _Float16 four = 4;
      _Float16 divisor = four;
      for (int i = 0; i < 3; i++) out[i] = (_Float16)(4 * n + 4 * i) / divisor;
    }"""
    assert outputs(tmp_path, "muon", source, 3, cflags=["-ffast-math"]) == [
        [n, n + 1, n + 2] for n in range(16)
    ]


def test_lanes_can_take_turns_in_a_loop_that_ends_on_a_flag(tmp_path):
    source = """volatile u32 turn;
    void lane(u32 n, volatile u32 *out) {
      for (u32 done = 0; !done;) if (turn == n) *out = turn = n + 1, done = 1;
    }"""
    assert outputs(tmp_path, "vortex", source) == [[n + 1] for n in range(8)]


@pytest.mark.parametrize(
    ("csr", "splits"),
    [
        ("0xcc1", False),
        ("wid", False),
        ("cluster_id", False),
        ("0xcc0", True),
        ("tid", True),
        ("mhartid", True),
    ],
)
def test_a_branch_on_a_csr_splits_only_if_lanes_read_different_values(tmp_path, csr, splits):
    source = f"""void lane(volatile u32 *unused) {{
      u32 value;
      __asm__ volatile("csrr %0, {csr}" : "=r"(value));
      if (value) *(volatile u32 *)0x9000 = 1;
    }}"""
    assert bool(re.search("vx_split|vx_pred", assembly(tmp_path, source))) == splits
