"""Global data that one core hands to the next, behind a backlog of stores."""

import numpy as np
import pytest

import simt

ROUNDS, LINES = 3, 32
# Each lane stores to lines of its own, all in one bank, and then reads the last that the next core stored.
HANDOVER = """
#include <simt.h>
alignas(256) unsigned data[ROUNDS][32][LINES][64];
unsigned sums[32];
void task(int i, void *) {
  unsigned sum = 0;
  for (int round = 0; round < ROUNDS; round++) {
    for (int line = 0; line < LINES; line++) data[round][i][simt_opaque(line)][0] = i + round + line;
    HAND_OVER;
    sum += data[round][(i + 8) % 32][LINES - 1][0];
  }
  sums[i] = sum;
}
int main() { vx_spawn_tasks_cluster(32, task, 0); }
"""
SAFE = [
    "simt_global_barrier(0, 1)",
    "SIMT_IF(i % 8 == 5) simt_publish(); SIMT_ENDIF vx_barrier(0, 1)",
]


def run_text(tmp_path, text, **options):
    source = tmp_path / "kernel.cpp"
    source.write_text(text)
    return simt.run(source, config="virgo-flash", sanitize=True, **options)


def hand_over(tmp_path, how):
    defines = {"ROUNDS": ROUNDS, "LINES": LINES, "HAND_OVER": how}
    return run_text(tmp_path, HANDOVER, defines=defines, dumps={"sums": "sums:u32:32"})


def test_a_plain_barrier_leaves_the_stores_in_flight(tmp_path):
    assert {each["kind"] for each in hand_over(tmp_path, "simt_barrier(0, 1)").findings} == {
        "store-in-flight"
    }


@pytest.mark.parametrize("how", SAFE)
def test_published_stores_reach_the_next_core(tmp_path, how):
    run = hand_over(tmp_path, how)
    assert (run.status, list(run.findings)) == ("ok", [])
    expected = sum((np.arange(32) + 8) % 32 + each + LINES - 1 for each in range(ROUNDS))
    assert run.tiles["sums"].tolist() == expected.tolist()


def test_publishing_still_works_once_its_rows_come_round_again(tmp_path):
    run = hand_over(tmp_path, "for (int n = 0; n < 64 && !round; n++) simt_publish(); " + SAFE[0])
    assert (run.status, list(run.findings)) == ("ok", [])


@pytest.mark.parametrize("clusters", [1, 2])
def test_every_core_sees_what_a_constructor_stored(tmp_path, clusters):
    text = """
    #include <simt.h>
    alignas(256) volatile int table[64][64];
    struct Filler { Filler() { for (int i = 0; i < 64; i++) table[i][0] = i; } } filler;
    int main() { return table[63][0] != 63; }
    """
    run = run_text(tmp_path, text, settings={"clusters": clusters})
    assert (run.status, list(run.findings)) == ("ok", [])
