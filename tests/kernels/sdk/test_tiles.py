import itertools

import numpy as np
import pytest

from simt import SimtError

LAYOUTS = ["K_major", "MN_major"]
M, N, K = 32, 48, 24

# Multiplies tile (1, 1) of two matrices of 2 x 2 tiles, and writes the result over its A.
GEMM = """#include <sgemm_impl.hpp>
constexpr unsigned M = 32, N = 48, K = 24, THREADS = NUM_CORES * NUM_WARPS * NUM_THREADS;
constexpr MemLayout A = MemLayout::{a}, B = MemLayout::{b}, GLOBAL = MemLayout::{stored};
float a[4 * M * K], b[4 * N * K], c[M * N], out[M * N];
void task(int tid, void *) {{
  float *tile_a = (float *)SMEM_BASE, *tile_b = tile_a + M * N, *tile_c = tile_b + N * K;
  constexpr bool by_k = GLOBAL == MemLayout::K_major;
  load_tile_to_smem<float, GLOBAL, A, M, K, THREADS>(by_k ? 2 * K : 2 * M, 1, 1, a, tile_a, tid);
  load_tile_to_smem<float, GLOBAL, B, N, K, THREADS>(by_k ? 2 * K : 2 * N, 1, 1, b, tile_b, tid);
  load_tile_to_smem<float, MemLayout::K_major, MemLayout::K_major, M, N, THREADS>(N, 0, 0, c, tile_c, tid);
  threadblock_barrier(0, NUM_WARPS);
  thread_block_gemm_single_tile<float, A, B, M, N, K, {add}, true>(
      tile_a, tile_b, tile_c, tile_a, tid, THREADS, 1, 0);
  threadblock_barrier(0, NUM_WARPS);
  load_tile_to_smem<float, MemLayout::K_major, MemLayout::K_major, M, N, THREADS>(N, 0, 0, tile_a, out, tid);
}}
int main() {{ vx_spawn_tasks_cluster(THREADS, task, 0); }}
"""


@pytest.mark.parametrize(
    ("lanes", "stored", "add"), [(8, "K_major", 1), (8, "MN_major", 0), (32, "K_major", 1)]
)
@pytest.mark.parametrize(("layout_a", "layout_b"), list(itertools.product(LAYOUTS, LAYOUTS)))
def test_tile_product_in_every_layout(execute, layout_a, layout_b, lanes, stored, add):
    rng = np.random.default_rng(7)
    a, b, c = (
        rng.integers(-9, 9, shape).astype(np.float32) for shape in ((2 * M, 2 * K), (2 * N, 2 * K), (M, N))
    )
    loads = {"a": a, "b": b} if stored == "K_major" else {"a": a.T, "b": b.T}
    text = GEMM.format(a=layout_a, b=layout_b, stored=stored, add=add)
    run = execute(text, {**loads, "c": c}, {"out": f"f32:{M}x{N}"}, {"lanes": lanes}, timed=True)
    np.testing.assert_array_equal(run.tiles["out"], a[M:, K:] @ b[N:, K:].T + add * c)


def test_a_machine_without_hmma_is_refused(execute):
    text = GEMM.format(a="K_major", b="K_major", stored="K_major", add=0)
    with pytest.raises(SimtError, match="8 or 32 lanes"):
        execute(text, settings={"lanes": 4})
