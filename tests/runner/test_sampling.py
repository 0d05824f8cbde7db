"""Sampled runs, against the same runs timed whole."""

from pathlib import Path

import pytest

import simt
from simt.engine.host.sampling import pacing
from simt.regression.cases import read_cases

CASES = read_cases(Path(__file__).parents[2] / "traces" / "golden")
SWITCHED = (
    *("gemm_virgo", "gemm_hopper", "flash_attention", "flash_attention_gemmini", "flash_attention_muon"),
    *("prefill_specialised", "ring_attention", "mx_gemm", "flash_attention_mx"),
)
KERNEL = """
#include <simt.h>
#if SIMT_GEMMINI_UNITS
#include <simt/gemmini.h>
#endif
volatile int *const flag = (volatile int *)SMEM_BASE;
float sums[64];
unsigned stamp[1];
volatile int table[1 << 20];

static float work(int trips) {
  float x = 1;
  for (int i = 0; i < trips; i++) x = 3 / (x + i);
  return x;
}

static void spin(int trips) {
  for (int i = 0; i < trips; i++) __asm__ volatile("");
}

static unsigned now(void) { return csr_read(0xB00); }

static void task(int id, void *arg) {
  const int warp = id / NUM_THREADS;
  float sum = 0;
  BODY
  sums[id] = sum;
}

int main(void) { vx_spawn_tasks_contiguous(WARPS * NUM_THREADS, task, 0); }
"""
HANDOVER = """
  for (int step = 1; step <= 400; step++) {
    if (warp == step % 2) {
      sum += work(60);
      *flag = step;
    }
    while (*flag < step) { WAITING }
  }
"""


@pytest.fixture
def both(tmp_path):
    def run_both(body, warps=2, config="vortex", **options):
        source = tmp_path / "kernel.c"
        source.write_text(KERNEL.replace("BODY", body).replace("WARPS", str(warps)))
        dumps = {"sums": "sums:f32:64", "stamp": "stamp:u32:1"}
        exact, sampled = (
            simt.run(source, config=config, dumps=dumps, sample=sample, **options) for sample in (False, True)
        )
        assert exact.sampling is None
        assert_alike(sampled, exact)
        assert abs(sampled.cycles - exact.cycles) <= sampled.sampling["error"] * sampled.cycles
        return sampled, exact

    return run_both


def assert_alike(sampled, exact):
    assert (sampled.status, list(sampled.findings)) == (exact.status, list(exact.findings))
    assert sampled.tiles.keys() == exact.tiles.keys()
    for name, tile in exact.tiles.items():
        assert sampled.tiles[name].tobytes() == tile.tobytes(), name


@pytest.fixture
def restless(monkeypatch):
    """Switch every few hundred cycles, whatever that does to the estimate."""
    for name, value in {
        "OPENING_CYCLES": 300,
        "WINDOW_CYCLES": 300,
        "SHORTEST_RUN": 0,
        "WORST_ERROR": 1,
    }.items():
        monkeypatch.setattr(pacing, name, value)
    monkeypatch.setattr(pacing, "longest_wait", lambda _: 200)
    monkeypatch.setattr(pacing.Pacing, "gap_after", lambda self, now, _: 200 + now % 700 + now // 20)
    monkeypatch.setattr(pacing.Pacing, "warm_up_cycles", lambda self, phase: 50 * (phase is None))


@pytest.mark.parametrize("name", SWITCHED)
def test_switching_at_any_moment_changes_no_result(name, restless):
    exact, sampled = (simt.run(**CASES[name].arguments, sample=sample) for sample in (False, True))
    assert sampled.sampling["timed_share"] < 1
    assert_alike(sampled, exact)
    assert sampled.counters["tensor_macs"] == exact.counters["tensor_macs"]
    assert sampled.counters.get("gemmini", {}).get("macs") == exact.counters.get("gemmini", {}).get("macs")


def test_two_stages_are_priced_apart_and_keep_their_shares(both):
    body = """
      SIMT_STAGE_START(divide); sum = work(30000); SIMT_STAGE_END(divide);
      SIMT_STAGE_START(add); for (int i = 0; i < 90000; i++) sum += i; SIMT_STAGE_END(add);
    """
    sampled, exact = both(body)
    assert sampled.sampling["timed_share"] < 0.3
    assert sampled.warp_instructions == pytest.approx(exact.warp_instructions, abs=200)  # the SDK polls
    estimated, true = ({stage.name: stage.cycles for stage in run.profile.stages} for run in (sampled, exact))
    for name in "divide", "add":
        assert estimated[name] == pytest.approx(true[name], rel=0.05)


def test_warps_that_end_early_do_not_mislead(both):
    both("for (int i = 0; i < 1500 * (warp + 1); i++) sum += i * (i + sum > 0);", warps=8)


def test_polling_is_not_work(both):
    sampled, _ = both(HANDOVER.replace("WAITING", ""))
    assert sampled.sampling["timed_share"] < 0.4


def test_a_wait_that_stores_does_not_mislead(both):
    both(HANDOVER.replace("WAITING", "flag[1 + id] = step;"))


@pytest.mark.parametrize(
    "body",
    [
        "for (int i = 0; i < 1000; i++) { sum += work(40); spin(i == 700 ? 30000 : 5); }",
        "for (int i = 0; i < 3000; i++) { sum += work(4); spin(i > 2700 ? 1 : 40); }",
        "for (int i = 0; i < 500; i++) { sum += 1.5f; spin(i); }",
        "for (int i = 0; i < 60000; i++) sum += table[(i * 1040 + id * 16) & (i > 56000 ? 0xfffff : 255)];",
    ],
    ids=["one long integer loop", "shorter ones late", "ever longer ones", "a late working set"],
)
def test_a_change_that_the_windows_miss_does_not_mislead(both, body):
    both(body, warps=1)


def test_larger_products_that_the_windows_miss_do_not_mislead(both):
    body = """
      vx_tmc_one();
      simt_gemmini_config_execute(0, 0);
      for (int i = 0; i < 2500; i++) {
        simt_gemmini_matmul(0, (int *)flag, (int *)flag + 16384, 0, i > 2350 ? 64 : 16, 32, 32, 0);
        simt_gemmini_wait(0);
      }
    """
    both(body, warps=1, config="virgo-flash", settings={"cores": 1})


def test_a_run_that_just_ends_within_its_limit_does_not_time_out(both):
    body = "for (int i = 0; i < 400; i++) sum += work(80) + table[i * 64 + id];"
    _, exact = both(body)
    for limit, status in (exact.cycles + 1, "ok"), (exact.cycles * 9 // 10, "timeout"):
        sampled, _ = both(body, max_cycles=limit)
        assert (sampled.status, sampled.is_estimate) == (status, False)


def test_a_tile_that_holds_the_clock_is_exact(both):
    sampled, _ = both("sum = work(30000); if (id == 0) stamp[0] = now();")
    assert "counter" in sampled.sampling["reason"]


def test_waiting_for_the_clock_is_timed(both):
    sampled, _ = both("sum = work(30000); for (unsigned start = now(); now() - start < 300000;) {}")
    assert sampled.sampling["reason"] == "it keeps reading the clock"


@pytest.mark.parametrize("trips", [100, 8000])
def test_a_short_run_is_timed_whole(both, trips):
    lines = []
    sampled, exact = both(f'if (id == 0) vx_printf("begun\\n"); sum = work({trips});', on_output=lines.append)
    assert sampled.sampling == {"timed_share": 1, "error": 0, "windows": 0, "reason": "it is too short"}
    assert sampled.counters == exact.counters
    assert len(lines) == 2  # once for each of the two runs


@pytest.mark.parametrize("trips", [12000, 40000])
def test_a_printed_clock_is_that_of_the_run_that_stands(tmp_path, trips):
    source, lines = tmp_path / "kernel.c", []
    body = f'sums[id] = work({trips}); if (id == 0) vx_printf("%u\\n", now());'
    source.write_text(KERNEL.replace("BODY", body).replace("WARPS", "2"))
    run = simt.run(source, config="vortex", sample=True, on_output=lines.append)
    assert run.is_estimate == (trips == 40000)
    assert lines == run.console.splitlines() != []


def test_a_loop_that_never_ends_times_out(tmp_path):
    source = tmp_path / "kernel.c"
    source.write_text(KERNEL.replace("BODY", "sum = work(9000); while (!*flag) {}").replace("WARPS", "1"))
    assert simt.run(source, config="vortex", sample=True, max_cycles=2_000_000).status == "timeout"


def test_markers_in_a_loop_are_skipped_and_still_count(both):
    body = "for (int i = 0; i < 400; i++) { simt_mark_begin(); sum += work(100); simt_mark_end(); }"
    sampled, exact = both(body, warps=1)
    assert sampled.sampling["timed_share"] < 0.3
    assert sampled.marked_cycles == pytest.approx(exact.marked_cycles, rel=0.02)


def test_the_estimate_is_the_same_each_time():
    runs = [
        simt.run("flash_attention", params={"seqlen": 640, "dumps": False}, sample=True) for _ in range(2)
    ]
    assert runs[0].is_estimate
    assert (runs[0].cycles, runs[0].sampling) == (runs[1].cycles, runs[1].sampling)
