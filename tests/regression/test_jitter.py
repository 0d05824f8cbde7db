import pytest

import simt
from tests.helpers.debugged import run_rounds

both_modes = pytest.mark.parametrize("functional", [False, True], ids=["timed", "functional"])

# Each thread reads what a thread of the next warp wrote so long ago that a plain run needs no barrier.
EXCHANGE = """
#include <simt.h>

void exchange(int task, void *) {
  volatile int *shared = (int *)0xff000000;
  ((int *)0xd1000000)[task] = task;
  shared[task] = task + 1;
  for (int i = 0; i < 100; i++) __asm__ volatile("");
#if REPAIRED
  simt_barrier(0, NUM_WARPS);
#endif
  ((int *)0xd0000000)[task] = shared[(task + 8) % 64];
}

int main() { vx_spawn_tasks_cluster(64, exchange, nullptr); }
"""


def exchange(folder, repaired, **options):
    (folder / "exchange.cpp").write_text(EXCHANGE)
    return simt.jitter(
        folder / "exchange.cpp", defines={"REPAIRED": repaired}, settings={"cores": 1}, **options
    )


@both_modes
def test_jitter_exposes_a_race_that_a_plain_run_hides(tmp_path, functional):
    stability = exchange(tmp_path, 0, runs=8, functional=functional)
    assert stability.baseline.tiles["d0"].view("i4").tolist() == [(task + 8) % 64 + 1 for task in range(64)]
    assert not stability
    assert list(stability.changes) == ["d0"]
    assert not stability.endings
    assert f"'d0', with seed {stability.failing_seeds[0]}" in str(stability)


@both_modes
def test_the_repaired_kernel_is_stable(tmp_path, functional):
    assert exchange(tmp_path, 1, runs=8, functional=functional)


def test_a_seed_repeats_its_run_and_another_seed_differs(tmp_path):
    first, again, other = (run_rounds(tmp_path, jitter=seed) for seed in (0, 0, 4))
    assert (first.cycles, first.counters) == (again.cycles, again.counters)
    assert len({first.cycles, other.cycles, run_rounds(tmp_path).cycles}) == 3
    assert first.options["jitter"] == 0


def test_every_cycle_still_has_one_cause(tmp_path):
    run = run_rounds(tmp_path, jitter=1)
    assert sum(run.counters["warp_cycles"].values()) == run.cycles * run.config["warps"]


@both_modes
def test_a_built_in_kernel_is_stable(functional):
    assert simt.jitter("flash_attention_cpp", params={"seqlen": 64}, runs=2, functional=functional)


def test_a_seed_that_changes_the_ending_is_reported(tmp_path):
    source = tmp_path / "flag.c"
    source.write_text("""
        #include <simt.h>
        static volatile int flag;
        static void raise_flag(void) { flag = 1; }
        int main(void) {
          vx_wspawn(2, raise_flag);
          for (int i = 0; i < 100; i++) __asm__ volatile("");
          const int seen = flag;
          vx_wspawn_wait();
          return !seen;
        }
    """)
    stability = simt.jitter(source, settings={"cores": 1}, runs=32)
    assert stability.baseline.ok
    assert "exited with status 1" in stability.endings[stability.failing_seeds[0]]


@pytest.mark.parametrize("options", [{"runs": 0}, {"runs": 1.5}, {"jitter": 1}, {"out": "folder"}])
def test_unusable_options_are_refused(options):
    with pytest.raises(simt.SimtError):
        simt.jitter("flash_attention_cpp", **options)
