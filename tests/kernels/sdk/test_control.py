import numpy as np
import pytest

NESTED = """
unsigned x[256], y[256];
void task(int i, void *) {
  unsigned value = x[i], result = 0;
  SIMT_IF(value & 1)
    SIMT_WHILE(value > 3) {
      SIMT_IF(value & 4) result += value; SIMT_ELSE result *= 3; SIMT_ENDIF
      value >>= 1;
    }
  SIMT_ELSE
    SIMT_IF(value & 2) result = simt_min(value, 100); SIMT_ENDIF
  SIMT_ENDIF
  y[i] = 2 * result + (vx_thread_mask() == int(~0u >> (32 - NUM_THREADS)));
}
int main() { vx_spawn_tasks_cluster(256, task, 0); }
"""


def nested(value):
    result = min(value, 100) if value & 3 == 2 else 0
    if value & 1:
        while value > 3:
            result = result + value if value & 4 else result * 3
            value >>= 1
    return 2 * result + 1


@pytest.mark.parametrize("lanes", [1, 4, 8, 32])
def test_nested_divergence_gives_each_lane_its_result_and_reconverges(execute, lanes):
    x = np.random.default_rng(lanes).integers(0, 500, 256, dtype=np.uint32)
    x[:16] = np.repeat([7, 6, 6, 7], 4)  # parts the two halves of a warp, each way round
    run = execute(NESTED, {"x": x}, {"y": "u32:256"}, {"lanes": lanes})
    assert run.tiles["y"].tolist() == [nested(int(value)) for value in x]


def test_serial_runs_the_active_lanes_in_order(execute):
    text = """
    int order;
    void append(void *lane) { order = 10 * order + (int)lane; }
    void task(int i, void *) { SIMT_IF(i % 3) vx_serial(append, (void *)i); SIMT_ENDIF }
    int main() { vx_spawn_tasks(8, task, 0); }
    """
    assert execute(text, {}, {"order": "i32:1"}).tiles["order"].tolist() == [12457]


def test_an_assertion_that_fails_in_one_lane_prints_once_and_stops_the_run(execute):
    text = """#include <assert.h>
    int bad;
    void task(int i, void *) { assert(i != bad); }
    int main() { vx_spawn_tasks(8, task, 0); }
    """
    assert execute(text, {"bad": np.int32([9])}).console == ""
    run = execute(text, {"bad": np.int32([2])}, status="fault")
    assert run.console.count("assertion failed: i != bad") == 1


def test_markers_bound_the_marked_cycles(execute):
    text = """
    void spin(int count) { for (volatile int i = 0; i < count; i = i + 1) {} }
    int main() { spin(40); simt_mark_begin(); spin(10); simt_mark_end(); spin(40); }
    """
    run = execute(text, timed=True)
    assert 0 < run.marked_cycles < run.cycles / 4
