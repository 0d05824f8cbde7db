import os
import sys
from pathlib import Path

import pytest

from simt import SimtError
from simt.program import program_from_elf
from simt.target.addresses import STACK_STRIDE
from simt.target.config import load_config
from simt.target.sdk import SDK
from simt.target.target import target_for
from simt.toolchain import compile_file, compile_text, compiler_version
from tests.toolchain.built import MACHINE, MAIN, words


def code(elf, function):
    return words(elf, function, program_from_elf(elf, "test").symbols[function].size // 4)


def test_the_machine_reaches_the_source_as_macros():
    config = load_config(
        "radiance", {"cores": 2, "clusters": 3, "warps": 4, "lanes": 16, "smem.size_kib": 32}
    )
    text = "int shape[] = {CORES_PER_CLUSTER, NUM_CLUSTERS, NUM_WARPS, NUM_THREADS, SMEM_SIZE, RADIANCE};"
    assert words(compile_text(text + MAIN, ".c", target_for(config)), "shape", 6) == [2, 3, 4, 16, 32768, 1]


def test_radiance_is_undefined_without_a_cluster_barrier():
    text = "#ifdef RADIANCE\nint mark = 1;\n#else\nint mark = 2;\n#endif\n" + MAIN
    assert words(
        compile_text(text, ".c", target_for(load_config("radiance", {"barrier.scope": "core"}))), "mark"
    ) == [2]


def test_defines_reach_the_source():
    elf = compile_text(
        "int x[] = {BARE, SUM};" + MAIN, ".cpp", MACHINE, defines={"BARE": None, "SUM": "2 + 3"}
    )
    assert words(elf, "x", 2) == [1, 5]


def test_a_source_with_its_own_start_gets_no_runtime():
    elf = compile_text(".globl _start\n_start: call next\nnext: nop\n", ".S", MACHINE)
    program = program_from_elf(elf, "test")
    assert program.entry == 0x80000000
    assert [(segment.address, len(segment.data)) for segment in program.segments] == [(0x80000000, 12)]
    assert "_exit" not in program.symbols


def test_operand_sections_are_named_and_hold_what_the_program_puts_there():
    elf = compile_text('__attribute__((section(".operand.b"))) int b = 9;' + MAIN, ".c", MACHINE)
    program = program_from_elf(elf, "test")
    places = [program.resolve(name) for name in (".args", ".operand.a", ".operand.b", ".operand.c", "b")]
    assert places == [0x9FFF0000, 0xA0000000, 0xA1000000, 0xA2000000, 0xA1000000]
    assert words(elf, "b") == [9]


def test_a_barrier_is_not_copied_into_both_arms_of_a_branch():
    text = """#include <vx_intrinsics.h>
    volatile int x;
    int main() {
      int first = vx_thread_id() == 0;
      if (first) x = 1;
      vx_barrier(0, 8);
      if (first) x = 2;
    }"""
    assert sum(word & 0x707F == 0x400B for word in code(compile_text(text, ".c", MACHINE), "main")) == 1


def test_a_switch_makes_no_indirect_jump():
    cases = "".join(f"case {i}: x[{i}] = {i * i}; break;" for i in range(12))
    elf = compile_text(f"volatile int x[12]; int main() {{ switch (x[0]) {{ {cases} }} }}", ".c", MACHINE)
    assert {word for word in code(elf, "main") if word & 0x7F == 0x67} == {0x00008067}  # ret


@pytest.mark.parametrize(
    ("line", "cause", "cure"),
    [
        ("int main() { return y; }", "undeclared identifier 'y'", "that line"),
        ("#include <vector>", "'vector' file not found", "-I"),
        ("static_assert(NUM_THREADS == 3);", "static assertion failed", "--set"),
        ("int f(); int main() { return f(); }", "undefined symbol: f()", "define f()"),
        ("volatile float x; int main() { x = x * 0.1; }", "df", "0.5f"),
        ("int *p; int main() { p = new int; }", "operator new", "no heap"),
        ("int x; int main() { return __atomic_fetch_add(&x, 1, 5); }", "__atomic", "no atomics"),
        ("int i; int main() { volatile int a[4096]; return a[i] = 1; }", "stack frame size", "static"),
        ("__shared__ float a[4];", "__shared__", "not CUDA"),
        ('int main() { asm volatile("vx_tmc zero"); }', "mnemonic", "vx_intrinsics.h"),
        ('int main() { asm volatile("fadd.d f0, f0, f0"); }', "instruction requires", "RV32IMF"),
    ],
)
def test_errors_name_cause_line_and_cure(tmp_path, line, cause, cure):
    source = tmp_path / "bad.cpp"
    source.write_text(f"// first line\n{line}\n")
    with pytest.raises(SimtError) as caught:
        compile_file(source, MACHINE)
    assert cause in caught.value.cause
    assert caught.value.place.startswith(f"{source}:2:")
    assert cure in caught.value.cure


def test_an_error_inside_an_sdk_template_points_at_the_users_line(tmp_path):
    source = tmp_path / "bad.cpp"
    source.write_text("#include <sgemm_impl.hpp>\nint main() { initialize_accum_regs<2>(); }\n")
    with pytest.raises(SimtError, match="two accumulator sets") as caught:
        compile_file(source, MACHINE)
    assert caught.value.place.startswith(f"{source}:2:")


@pytest.mark.parametrize(
    ("text", "suffix", "options", "message"),
    [
        ("", ".c", {}, "define main"),
        ("void main() {}", ".c", {}, "int main"),
        ("int main() { return rand(); }", ".c", {}, "part of the standard library"),
        ("_Thread_local int x; int main() { return x++; }", ".c", {}, "thread-local"),
        (MAIN, ".rs", {}, "cannot compile"),
        (MAIN, ".c", {"defines": {"a b": None}}, "not a macro name"),
        (MAIN, ".c", {"clang": "no-such-clang"}, "no compiler"),
    ],
)
def test_unusable_requests_are_refused(text, suffix, options, message):
    with pytest.raises(SimtError, match=message):
        compile_text(text, suffix, MACHINE, **options)


def test_missing_files_are_refused(tmp_path):
    with pytest.raises(SimtError, match="no such source"):
        compile_file(tmp_path / "absent.c", MACHINE)
    with pytest.raises(SimtError, match="no such include folder"):
        compile_text(MAIN, ".c", MACHINE, include_dirs=[tmp_path / "absent"])


@pytest.mark.skipif(os.name != "posix", reason="the stand-in compiler is a script")
def test_the_environment_can_name_another_compiler(tmp_path, monkeypatch):
    other = tmp_path / "clang"
    other.write_text(f"#!{sys.executable}\nprint('other clang 1.0')\n")
    other.chmod(0o755)
    monkeypatch.setenv("SIMT_CLANG", str(other))
    assert compiler_version() == "other clang 1.0"


def test_every_sdk_header_compiles_as_cpp_and_the_c_ones_as_c():

    names = [
        path.relative_to(SDK / "include") for path in sorted((SDK / "include").rglob("*")) if path.is_file()
    ]
    for suffix, chosen in ((".cpp", names), (".c", [name for name in names if name.suffix == ".h"])):
        text = "".join(f"#include <{name.as_posix()}>\n" for name in chosen) + MAIN
        assert "main" in program_from_elf(compile_text(text, suffix, MACHINE), "test").symbols


@pytest.mark.parametrize("section", [".text", ".section .init"])
def test_assembly_may_be_only_words_and_insn_lines(section):
    text = f"{section}\n.globl _start\n_start:\n.word 0x13\n.insn r 0x0b, 0, 0, x0, x0, x0\n"
    assert words(compile_text(text, ".S", MACHINE), "_start", 2) == [0x13, 0x0B]


@pytest.mark.parametrize("suffix", [".S", ".c", ".cpp"])
def test_the_simt_mnemonics_assemble(suffix):
    lines = "vx_tmc a0; vx_wspawn a0, a1; vx_split a2, a0; vx_join a0; vx_bar a0, a1; vx_pred a0, a1"
    body = (
        f".globl main\nmain: {lines}" if suffix == ".S" else f'int main() {{ __asm__ volatile("{lines}"); }}'
    )
    elf = compile_text(f"#include <vx_intrinsics.h>\n{body}\n", suffix, MACHINE)
    assert words(elf, "main", 6) == [0x5000B, 0xB5100B, 0x5260B, 0x5300B, 0xB5400B, 0xB5500B]


def test_the_frame_limit_is_the_sdks_stack():
    text = "#include <simt.h>\nint stride = SIMT_STACK_STRIDE;" + MAIN
    assert words(compile_text(text, ".c", MACHINE), "stride") == [STACK_STRIDE]


def test_everyday_cpp_builds():
    text = """
    #include <algorithm>
    #include <cmath>
    #include <limits>
    template <class T> using limits = std::numeric_limits<T>;
    struct Shape { virtual int sides() = 0; virtual ~Shape() {} };
    struct Square : Shape { int sides() { return 4; } } square;
    constexpr int swapped() { auto [a, b] = std::make_pair(1, 2); std::swap(a, b); return 10 * a + b; }
    static_assert(std::is_same_v<std::conditional_t<std::is_integral_v<float>, int, char>, char>);
    static_assert(limits<float>::lowest() < -3e38f && limits<unsigned>::max() == 0xffffffff);
    int got[] = {std::min(3, 2), std::max(3, 2), std::clamp(9, 0, 5), swapped(),
                 limits<int>::min(), limits<short>::max()};
    int main() { return std::abs(-0.5f) != 0.5f; }
    """
    assert words(compile_text(text, ".cpp", MACHINE), "got", 6) == [2, 3, 5, 21, 2**31, 32767]


def test_sections_of_the_programs_own_are_loaded_under_their_names():
    text = """
    #define IN(name) __attribute__((section(name)))
    IN(".table") int table[2] = {1, 2};
    IN("constants") const int unused[2] = {3, 4};
    IN(".fast") __attribute__((noinline)) int get(int i) { return table[i]; }
    __asm__(".section .spare, \\"aw\\", @nobits; spare: .zero 8; .text");
    volatile int i;
    int main() { return get(i); }
    """
    elf = compile_text(text, ".c", MACHINE)
    assert [words(elf, name, 2) for name in (".table", "constants", "spare")] == [[1, 2], [3, 4], [0, 0]]
    program = program_from_elf(elf, "test")
    assert (
        program.resolve("get")
        == program.resolve(".fast")
        < program.resolve("spare")
        < program.resolve("_end")
    )


def test_a_section_without_flags_is_refused_if_it_has_a_label():
    text = ".globl _start\n_start: nop\n.section .table\n{}.word 1\n"
    assert words(compile_text(text.format(""), ".S", MACHINE), "_start") == [0x13]
    with pytest.raises(SimtError, match=r"'\.table' has no flags"):
        compile_text(text.format("table: "), ".S", MACHINE)


@pytest.mark.parametrize("suffix", [".c", ".cpp"])
def test_a_static_of_the_programs_wins_over_the_sdks(suffix):
    text = """#include <simt.h>
    static volatile int launches[2] = {7, 8};
    static void work(int task, void *arg) { launches[task]++; }
    int main() { vx_spawn_tasks_cluster(2, work, 0); }"""
    elf = compile_text(text, suffix, MACHINE)
    assert [name for name, _ in program_from_elf(elf, "test").labels].count("launches") == 2
    assert words(elf, "launches", 2) == [7, 8]


def test_lower_case_assembly_is_not_preprocessed():
    text = "# if it is zero, stop\n.globl _start\n_start: nop\n"
    assert words(compile_text(text, ".s", MACHINE), "_start") == [0x13]
    with pytest.raises(SimtError, match="not preprocessed"):
        compile_text(text, ".s", MACHINE, defines={"N": "1"})


@pytest.mark.parametrize("name", ["@z.cpp", "-z.cpp", "Z.CPP"])
def test_a_name_is_only_a_name(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    Path("z.cpp").write_text("-no-such-option words")
    Path(name).write_text("int x = 5;" + MAIN)
    assert words(compile_file(Path(name), MACHINE), "x") == [5]


@pytest.mark.parametrize("name", ["huge.cpp", "includer.cpp"])
def test_a_huge_source_is_refused_unread(tmp_path, name):
    (tmp_path / "includer.cpp").write_text('#include "huge.cpp"')
    with (tmp_path / "huge.cpp").open("wb") as file:
        file.truncate(5_000_000_000)
    with pytest.raises(SimtError, match="5,000,000,000 bytes; the limit is 256 MiB"):
        compile_file(tmp_path / name, MACHINE)


@pytest.mark.parametrize(
    ("config", "folder"), [("virgo-flash", "."), ("virgo-flash", "lib"), ("vortex", ".")]
)
def test_a_kernels_own_gemmini_mmio_header_takes_over(tmp_path, config, folder):
    (tmp_path / "lib").mkdir()
    (tmp_path / folder / "gemmini_mmio.h").write_text("""
    #ifndef GEMMINI_PARAMS_H
    #error
    #endif
    #define SMEM_BASE 0xff000000
    constexpr size_t gemmini_manual_job() { return XCUSTOM_ACC; }
    constexpr int gemmini_tile_store_c_gmem(elem_t *, uint32_t, uint32_t, uint32_t,
                                            uint32_t, uint32_t, uint32_t) {
      return k_LOOP_WS_CONFIG_ADDRS_DC;
    }
    template <bool = false>
    constexpr int gemmini_tile_compute(uint32_t, uint32_t, uint32_t, bool) { return 5; }
    """)
    (tmp_path / "kernel.cpp").write_text(f"""
    #include <simt.h>
    #include "include/gemmini.h"
    #include "gemmini_mmio.h"
    int x[] = {{gemmini_manual_job(), gemmini_tile_store_c_gmem(0, 0, 0, 0, 0, 0, 0),
               gemmini_tile_compute<true>(0, 0, 0, true)}};
    {MAIN}""")
    elf = compile_file(
        tmp_path / "kernel.cpp", target_for(load_config(config)), include_dirs=[tmp_path / "lib"]
    )
    assert words(elf, "x", 3) == [3, 11, 5]
