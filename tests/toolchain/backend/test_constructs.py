"""What C and C++ need of a code generator, with values that differ between lanes."""

import pytest

import simt
from simt import SimtError
from simt.program import program_from_elf
from tests.toolchain.backend.lanes import CORES, LANES, build, outputs, run

on_both = pytest.mark.parametrize("core", CORES)

_FRAMES = """
APART u32 many(u32 a, u32 b, u32 c, u32 d, u32 e, u32 f, u32 g, u32 h, u32 i, u32 j) {
  return a + b + c + d + e + f + g + h + 100 * i + 1000 * j;
}
APART u32 sum(int count, ...) {
  __builtin_va_list list;
  __builtin_va_start(list, count);
  u32 total = 0;
  while (count--) total += __builtin_va_arg(list, u32);
  return total;
}
APART u32 large(u32 n) {
  volatile u32 words[1500];
  words[0] = 1, words[1499] = n, words[700 + n] = 5;
  return words[0] + words[1499] + words[700 + n] + many(0, 0, 0, 0, 0, 0, 0, 0, 0, 1);
}
APART u32 growing(u32 n) {
  volatile u32 words[n + 1];
  for (u32 i = 0; i <= n; i++) words[i] = i;
  return many(0, 0, 0, 0, 0, 0, 0, 0, 1, 1) + words[n] + words[n / 2];
}
APART u32 aligned(u32 n) {
  _Alignas(256) volatile u32 words[4];
  words[n % 4] = n;
  u32 address = (u32)words;
  __asm__("" : "+r"(address));
  return address % 256 + words[n % 4];
}
APART u32 fibonacci(u32 n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
void lane(u32 n, u32 *out) {
  out[0] = many(n, n, n, n, n, n, n, n, n, 2);
  out[1] = sum(n % 11, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10);
  out[2] = large(n), out[3] = growing(n), out[4] = aligned(n), out[5] = fibonacci(n % 8);
  out[6] = __builtin_ctz(1 << n) + (u32)((float)n * 1.2345678f + (n & 1 ? 0.5f : 7.25f));
}
"""


@on_both
def test_frames_of_every_shape(tmp_path, core):
    def expected(n):
        floats = n + int(n * 1.2345678 + (0.5 if n & 1 else 7.25))
        fibonacci = (0, 1, 1, 2, 3, 5, 8, 13)[n % 8]
        return [108 * n + 2000, sum(range(n % 11 + 1)), n + 1006, 1100 + n + n // 2, n, fibonacci, floats]

    assert outputs(tmp_path, core, _FRAMES, 7) == [expected(n) for n in range(LANES[core])]


@on_both
def test_branches_nest_deeper_than_the_divergence_stack(tmp_path, core):
    depth = 40
    nest = "".join(f"if (n != {level}) {{ out[0] += 1; " for level in range(depth)) + "}" * depth
    source = f"void lane(u32 n, volatile u32 *out) {{ n *= 3; out[0] = 0; {nest} out[1] = MASK; }}"
    everyone = 2 ** LANES[core] - 1
    assert outputs(tmp_path, core, source, 2) == [[min(3 * n, depth), everyone] for n in range(LANES[core])]


@on_both
def test_lanes_that_agree_on_a_pointer_call_it_together(tmp_path, core):
    source = """
    struct Shape { virtual u32 mask() = 0; };
    struct Even : Shape { u32 mask() override { return MASK; } } even;
    struct Odd : Shape { u32 mask() override { return MASK + 0x10000; } } odd;
    Shape *shapes[] = {&even, &odd};
    extern "C" void lane(u32 n, u32 *out) { out[0] = shapes[n % 2]->mask(); out[1] = MASK; }
    """
    everyone = 2 ** LANES[core] - 1
    halves = [0x5555 & everyone, (0xAAAA & everyone) + 0x10000]
    expected = [[halves[n % 2], everyone] for n in range(LANES[core])]
    assert outputs(tmp_path, core, source, 2, suffix=".cpp") == expected


@on_both
def test_hand_written_splits_mix_with_plain_branches(tmp_path, core):
    nest = "".join(f"if (n != {2 * level + 1}) {{ out[0] += 1; " for level in range(10)) + "}" * 10
    split = "csrr %0, 0xcc4; .insn r 0x0b, 2, 0, x0, %2, x0; csrr %1, 0xcc4; sltu %1, %1, %0"
    source = f"""
    void lane(u32 n, volatile u32 *out) {{
      u32 before, token, odd = n & 1;
      out[0] = 0;
      __asm__ volatile("{split}" : "=&r"(before), "=&r"(token), "+r"(odd) :: "memory");
      if (odd) {{ {nest} }} else out[0] = 100;
      __asm__ volatile(".insn r 0x0b, 3, 0, x0, %0, x0" :: "r"(token) : "memory");
      out[1] = MASK;
    }}"""
    expected = [[n // 2 if n & 1 else 100, 2 ** LANES[core] - 1] for n in range(LANES[core])]
    assert outputs(tmp_path, core, source, 2) == expected


@on_both
def test_an_arm_that_never_returns_is_not_lost_to_the_end_of_the_warp(tmp_path, core):
    source = """void lane(u32 n, volatile u32 *out) {
      if (n != 3) { out[0] = out[1] = 1; __asm__ volatile(".insn r 0x0b, 0, 0, x0, x0, x0"); for (;;); }
      __builtin_trap();
    }"""
    result = run(tmp_path, core, source)
    assert result.status == "fault"
    assert "lane.c:3" in result.message


@on_both
def test_inlined_frames_survive(tmp_path, core):
    source = """static inline void inner(volatile u32 *out) { __asm__ volatile("here: nop"); }
    static inline void outer(volatile u32 *out) { out[1] = 1;
      inner(out); }
    void lane(u32 n, volatile u32 *out) { out[0] = 1;
      if (n) outer(out); }"""
    elf, _ = build(tmp_path, core, source)
    program = program_from_elf(elf.read_bytes(), "test")
    frames = program.inline_stack(program.resolve("here"))
    assert [(frame.function, frame.line) for frame in frames] == [("inner", 1), ("outer", 3), ("lane", 5)]
    assert {frame.file for frame in frames} == {str(tmp_path / "lane.c")}


@pytest.mark.parametrize(
    ("core", "statement", "cause"),
    [
        ("vortex", 'asm goto("beqz %0, %l1" :: "r"(n) :: end); *out = 1; end:;', "INLINEASM_BR"),
        ("vortex", "static void *to[] = {&&a, &&b}; goto *to[n]; a: *out = 1; b: out[1] = 2;", "PseudoBRIND"),
        ("muon", "*out = *(volatile __fp16 *)out;", "IEEE half"),
        ("muon", "*(__bf16 *)out = __builtin_elementwise_floor(*(__bf16 *)out);", "function of a bf16"),
        ("muon", "*out = *(u32 *)(__attribute__((address_space(1))) u32 *)n;", "shared and global"),
    ],
)
def test_what_cannot_be_compiled_is_refused_at_its_line(tmp_path, core, statement, cause):
    with pytest.raises(SimtError, match=cause) as refused:
        build(tmp_path, core, f"void lane(u32 n, u32 *out) {{\n{statement}\n}}")
    assert refused.value.place.endswith("lane.c:2")


def test_a_frame_larger_than_a_stack_is_refused(tmp_path):
    with pytest.raises(SimtError, match="stack frame size is 12000 bytes"):
        build(tmp_path, "vortex", "void lane(u32 n, u32 *out) { volatile u32 a[3000]; *out = a[n]; }")


@on_both
def test_symbols_of_every_spelling(tmp_path, core):
    source = """
    template <class T> APART T twice(T n) { static volatile T table[] = {2, 2}; return table[n % 2] * n; }
    APART u32 größe(u32 n) { return "größe"[n % 2]; }
    APART u32 named(u32 n) __asm__("my.name");
    u32 named(u32 n) {
      switch (n) { case 0: return 9; case 1: return 4; case 2: return 6; case 3: return 1; }
      return 0;
    }
    u32 other(u32) __attribute__((alias("my.name")));
    extern "C" __attribute__((weak)) u32 absent(u32);
    extern "C" void lane(u32 n, u32 *out) {
      u32 (*volatile lambda)(u32) = [](u32 each) { return each + 1; };
      auto apart = [](u32 each) APART { return each * each; };
      out[0] = lambda(n) + apart(n), out[1] = twice(n), out[2] = größe(n);
      out[3] = other(n), out[4] = absent != 0;
    }"""
    expected = [
        [n + 1 + n * n, 2 * n, ord("gr"[n % 2]), (9, 4, 6, 1, 0)[min(n, 4)], 0] for n in range(LANES[core])
    ]
    assert outputs(tmp_path, core, source, 5, suffix=".cpp") == expected


def test_a_partly_filled_warp_of_tasks_has_the_whole_divergence_stack(tmp_path):
    nest = "".join(f"if (task != {level}) {{ out[task] += 1; " for level in range(9)) + "}" * 9
    (source := tmp_path / "tasks.c").write_text(f"""#include <simt.h>
    static void kernel(int task, void *) {{ volatile int *out = (int *)0xd0000000; out[task] = 0; {nest} }}
    int main() {{ vx_spawn_tasks_cluster(12, kernel, 0); return 0; }}""")
    result = simt.run(source, config="muon", functional=True, dumps={"out": "0xd0000000:i32:12"})
    result.assert_ok()
    assert result.tiles["out"].tolist() == [min(task, 9) for task in range(12)]


def test_the_address_of_a_frame_is_refused(tmp_path):
    with pytest.raises(SimtError, match="frame_address"):
        build(tmp_path, "vortex", "void lane(u32 n, u32 *out) { *out = (u32)__builtin_frame_address(0); }")


def test_names_of_registers_and_wide_conversions_on_muon(tmp_path):
    source = """APART u32 s1(u32 n) { return n + 2; } u32 t0 = 5, x1[] = {1, 2};
    void lane(u32 n, u32 *out) {
      volatile _Float16 large = n * 0x1p33f;
      out[0] = s1(n) + t0 + x1[1], out[1] = (long long)large >> 32;
      __asm__("addi %0, zero, %n1" : "=r"(out[2]) : "i"(-4));
    }"""
    assert outputs(tmp_path, "muon", source, 3) == [[n + 9, 2 * n, 4] for n in range(16)]
