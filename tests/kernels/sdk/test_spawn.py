import numpy as np
import pytest

SHAPES = [
    {"clusters": 1, "cores": 4, "warps": 8, "lanes": 8},
    {"clusters": 1, "cores": 1, "warps": 1, "lanes": 1},
    {"clusters": 2, "cores": 2, "warps": 4, "lanes": 16},
    {"clusters": 1, "cores": 2, "warps": 32, "lanes": 32},
]
RECORD = """
int count, runs[4][4500], harts[4][4500];
void record(int task, void *which) {
  runs[(int)which][task]++;
  harts[(int)which][task] = vx_hart_id();
}
void record_group(const void *which, const context_t *, uint32_t x, uint32_t y, uint32_t z) {
  record(x + 3 * (y + 2 * z), (void *)which);
}
int main() {
  vx_spawn_tasks_cluster(count, record, (void *)0);
  vx_spawn_tasks_contiguous(count, record, (void *)1);
  vx_spawn_tasks(count, record, (void *)2);
  context_t grid = {{3, 2, uint32_t(count / 6)}};
  vx_spawn_kernel(&grid, record_group, (void *)3);
}
"""


def cluster_harts(count, clusters, cores, warps, lanes):
    one_wave = [
        ((cluster * cores + core) * warps + warp) * lanes + lane
        for cluster in range(clusters)
        for warp in range(warps)
        for core in range(cores)
        for lane in range(lanes)
    ]
    return np.resize(one_wave, count).tolist()


def by_core_harts(count, in_runs, clusters, cores, warps, lanes):
    used = min(max(count // (warps * lanes), 1), clusters * cores)
    harts = []
    for core in range(used):
        full, leftover = divmod(count // used + (count % used if core == used - 1 else 0), lanes)
        threads = [
            (core * warps + wave % warps) * lanes + lane for wave in range(full) for lane in range(lanes)
        ]
        harts += sorted(threads) if in_runs else threads
        harts += [core * warps * lanes + lane for lane in range(leftover)]
    return harts


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: "x".join(map(str, shape.values())))
def test_each_task_runs_once_on_the_documented_thread(execute, shape):
    threads = np.prod(list(shape.values()))
    for count in (0, 4, 12, threads, 2 * threads + 100):
        tiles = {"runs": "i32:4x4500", "harts": "i32:4x4500"}
        run = execute(RECORD, {"count": np.int32([count])}, tiles, shape)
        mappings = [
            cluster_harts(count, **shape),
            by_core_harts(count, False, **shape),
            by_core_harts(count, True, **shape),
            by_core_harts(count // 6 * 6, True, **shape),
        ]
        for runs, harts, expected in zip(run.tiles["runs"], run.tiles["harts"], mappings, strict=True):
            assert runs.tolist() == [1] * len(expected) + [0] * (4500 - len(expected))
            assert harts[: len(expected)].tolist() == expected


def test_wspawn_starts_a_c_function_with_a_stack(execute):
    text = """
    int seen[8];
    void warp() { volatile int id = vx_warp_id(); seen[id] = id * id; }
    int main() { vx_wspawn(6, warp); vx_wspawn_wait(); }
    """
    assert execute(text, {}, {"seen": "i32:8"}, {"cores": 1}).tiles["seen"].tolist() == [
        0,
        1,
        4,
        9,
        16,
        25,
        0,
        0,
    ]


@pytest.mark.parametrize("settings", [{}, {"clusters": 2, "cores": 2}, {"barrier.scope": "core"}], ids=str)
def test_constructors_run_once_and_before_every_main(execute, settings):
    text = """
    volatile int constructions;
    int seen[4];
    struct Slow {
      Slow() { for (volatile int i = 0; i < 50; i = i + 1) {} constructions = constructions + 1; }
    } slow;
    int main() { seen[vx_core_id()] = constructions; }
    """
    assert execute(text, {}, {"seen": "i32:4"}, settings).tiles["seen"].tolist() == [1] * 4


@pytest.mark.parametrize("body", ["return vx_core_id() == 2;", "exit(3);"])
def test_any_cores_status_fails_the_run(execute, body):
    execute(f"#include <stdlib.h>\nint main() {{ {body} }}", status="failed")


@pytest.mark.parametrize("before", ["", "volatile int n; struct Made { Made() { n = 1; } } made;"])
def test_main_has_no_arguments(execute, before):
    execute(before + "int main(int argc, char **argv) { return argc | (argv != nullptr); }")
