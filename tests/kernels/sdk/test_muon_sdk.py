"""The SDK on Muon, where a finding means that the hardware would lose data or hang."""

import numpy as np
import pytest

import simt

HEADERS = "#include <simt.h>\n#include <mu_intrinsics.h>\n#include <mu_schedule.h>\n#include <string.h>\n"


@pytest.fixture
def execute(tmp_path):
    def execute(text, tiles=None, *, config="muon", status="ok", headers=HEADERS, **options):
        source = tmp_path / "kernel.cpp"
        source.write_text(headers + text)
        dumps = {name: f"{name}:{layout}" for name, layout in (tiles or {}).items()}
        run = simt.run(source, config=config, dumps=dumps, sanitize=True, max_cycles=10**6, **options)
        assert (run.status, list(run.findings)) == (status, []), run.message
        return run

    return execute


# Each step dirties every line of both caches, and reads what the other core wrote in the step before.
HANDOVERS = """
enum { N = 2048, OTHER = MU_NUM_THREADS };
unsigned seed[N], a[N], b[N], c[N], d[N];
static void first(void *, uint32_t thread, uint32_t threads, uint32_t) {
  for (unsigned i = thread; i < N; i += threads) a[i] = seed[i] + b[i ^ OTHER] + 1;
  simt_global_barrier(1, 3);
  for (unsigned i = thread; i < N; i += threads) b[i] = a[i ^ OTHER] * 2;
  mu_fence();
  mu_barrier(0, MU_BLOCK_NUM_WARPS(3));
  mu_fence();
  for (unsigned i = thread; i < N; i += threads) c[i] = b[i ^ OTHER] + 3;
}
static void second(void *, uint32_t thread, uint32_t threads, uint32_t) {
  for (unsigned i = thread; i < N; i += threads) d[i] = c[i ^ OTHER];
  exit(0);
}
int main() {
  if (vx_core_id() == 1) for (unsigned i = 0; i < N; i += 16) seed[i] = i;
  mu_schedule(first, nullptr, 3);
  mu_schedule(second, nullptr, 8);
  return 1;
}
"""


@pytest.mark.parametrize("functional", [True, False])
def test_every_way_of_handing_data_to_the_other_core_is_safe(execute, functional):
    run = execute("#include <stdlib.h>\n" + HANDOVERS, {"d": "u32:2048"}, functional=functional)
    index = np.arange(2048)
    seed = index * (index % 16 == 0)
    assert run.tiles["d"].tolist() == (2 * (seed[index ^ 16] + 1) + 3).tolist()


def test_loads_that_leave_a_set_out_complete_no_store_for_the_other_core(tmp_path):
    (source := tmp_path / "kernel.c").write_text(
        """#include <vx_intrinsics.h>
        volatile unsigned word[16], far[1024] __attribute__((aligned(4096)));
        int main(void) {
          if (vx_core_id() == 0) {
            word[0] = 1;
            for (int i = 0; i < 16 * LINES; i += 16) if (far[i]) return 1;
          }
          vx_barrier(0, 1);
          return !word[0];
        }"""
    )
    for lines, races in ((63, True), (64, False)):
        run = simt.run(source, config="muon", defines={"LINES": lines}, sanitize=True, functional=True)
        assert any(finding["kind"] == "race" for finding in run.findings) == races


def test_each_cluster_runs_one_block_after_the_constructors(execute):
    text = """
    struct Offset { unsigned value; Offset() : value(vx_num_threads()) {} } offset;
    extern "C" uint32_t __mu_num_warps = NUM_WARPS;
    unsigned out[2][64];
    static void kernel(void *arg, uint32_t thread, uint32_t threads, uint32_t block) {
      out[block][thread] = offset.value + *(unsigned *)arg * threads + vx_core_id();
    }
    int main() { unsigned scale = 10; mu_schedule(kernel, &scale, NUM_WARPS); }
    """
    headers = "#ifndef NUM_WARPS\n#define NUM_WARPS 2\n#endif\n" + HEADERS
    run = execute(text, {"out": "u32:2x64"}, config="muon-tapeout", headers=headers, functional=True)
    assert run.tiles["out"].tolist() == 2 * [[16 + 640 + thread // 16 % 2 for thread in range(64)]]


def test_a_portable_program_prints_and_loses_no_byte(execute):
    text = """
    #include <math.h>
    unsigned char filled[300][3], copied[300][2], moved[300][5];
    float waves[300];
    static void task(int i, void *) {
      memset(filled[i], i, 3);
      memcpy(copied[i], &i, 2);
      memmove(moved[i], filled[i], i % 4);
      SIMT_IF(i % 2) waves[i] = floorf(8 * sinf(i));
      SIMT_ELSE waves[i] = simt_f16_to_float(0x4200); SIMT_ENDIF
      if (i == 7 || i == 9) printf("%d %.2f %s\\n", i, i / 4.0f, "x");
    }
    int main() { vx_spawn_tasks(300, task, nullptr); }
    """
    tiles = {"filled": "u8:300x3", "copied": "u16:300", "moved": "u8:300x5", "waves": "f32:300"}
    run = execute(text, tiles, functional=True)
    assert run.tiles["filled"].tolist() == [3 * [i % 256] for i in range(300)]
    assert run.tiles["copied"].tolist() == list(range(300))
    assert run.tiles["moved"].tolist() == [i % 4 * [i % 256] + (5 - i % 4) * [0] for i in range(300)]
    assert run.tiles["waves"].tolist() == [np.floor(8 * np.sin(i)) if i % 2 else 3 for i in range(300)]
    assert run.console.splitlines() == ["7 1.75 x", "9 2.25 x"]


def test_the_standard_library_and_the_bf16_helpers_work_in_every_lane(execute):
    text = """
    #include <algorithm>
    #include <array>
    #include <bit>
    #include <cstdio>
    static void puts(const char *) {}
    unsigned medians[32], pairs[32];
    static void kernel(void *, uint32_t thread, uint32_t, uint32_t) {
      std::array<unsigned, 3> three = {thread, 31 - thread, (unsigned)std::popcount(thread)};
      std::sort(three.begin(), three.end());
      medians[thread] = three[1];
      store_shared(0, 4 * thread, pack_bf16x2(thread, mu_fexp(0)));
      mu_barrier(0, MU_BLOCK_NUM_WARPS(1));
      const auto [low, high] = unpack_bf16x2(load32_shared(4 * (31 - thread)));
      pairs[thread] = pack_bf16x2(low + high, -high);
    }
    int main() { puts("mine"); mu_schedule(kernel, nullptr, 1); }
    """
    run = execute(text, {"medians": "u32:32", "pairs": "bf16:32x2"}, functional=True)
    assert run.tiles["medians"].tolist() == [sorted([t, 31 - t, t.bit_count()])[1] for t in range(32)]
    assert run.tiles["pairs"].tolist() == [[32 - t, -1] for t in range(32)]


def test_sine_and_cosine_take_any_angle(execute):
    text = """
    #include <math.h>
    float x[512], y[512][2];
    static void task(int i, void *) { y[i][0] = sinf(x[i]), y[i][1] = cosf(x[i]); }
    int main() { vx_spawn_tasks(512, task, nullptr); }
    """
    x = np.random.default_rng(1).integers(0x3F000000, 0x7F800000, 512, np.uint32).view(np.float32)
    x[::2] *= -1
    run = execute(text, {"y": "f32:512x2"}, loads={"x": x}, functional=True)
    expected = np.stack([np.sin(x, dtype=np.float64), np.cos(x, dtype=np.float64)], axis=1)
    np.testing.assert_allclose(run.tiles["y"], expected, rtol=4e-7)


def test_a_frame_must_fit_the_staggered_stacks(execute):
    text = """
    static void task(int i, void *) { volatile int a[WORDS]; a[i % 2] = a[WORDS - 1] = i; }
    int main() { vx_spawn_tasks_cluster(300, task, nullptr); }
    """
    execute(text, defines={"WORDS": 1850}, functional=True)
    with pytest.raises(simt.SimtError, match="7488 bytes of stack"):
        execute(text, defines={"WORDS": 1900})


@pytest.mark.parametrize(
    ("ending", "status", "words"),
    [
        ("return vx_core_id() * 5;", "failed", "5"),
        ("float a[] = {1, 2, 3}, b[] = {1, 0, 0}; mu_verify_f32(a, b, 3, 0, 0.5f);", "failed", "2"),
        (
            "mu_schedule([](auto, auto t, auto, auto) { assert(t != 37); }, 0, 2);",
            "failed",
            "134",
        ),
        ("mu_schedule([](void *, uint32_t, uint32_t, uint32_t) {}, 0, 9);", "fault", "too_many_warps"),
    ],
)
def test_a_failure_anywhere_ends_the_run(execute, ending, status, words):
    text = f"#include <assert.h>\n#include <kernel_verify.h>\nint main() {{ {ending} }}"
    assert words in execute(text, status=status, functional=True).message


@pytest.mark.parametrize("functional", [True, False])
@pytest.mark.parametrize(
    ("failing", "words"),
    [("assert(thread != 37)", "a failed assert"), ("if (thread == 37) abort()", "a call of abort")],
)
def test_an_abort_names_its_line(execute, failing, words, functional):
    text = f"""#include <assert.h>
    #include <stdlib.h>
    static void task(void *, uint32_t thread, uint32_t, uint32_t) {{
    #line 700
      {failing};
    }}
    int main() {{ mu_schedule(task, 0, 2); }}
    """
    message = execute(text, status="failed", functional=functional).message
    assert "the program aborted" in message
    assert words in message
    assert ":700" in message


def test_the_status_of_an_abort_is_not_taken_for_one(execute):
    assert "abort" not in execute("int main() { return 134; }", status="failed", functional=True).message
