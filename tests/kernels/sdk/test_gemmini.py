import re
from pathlib import Path

import numpy as np
import pytest

import simt

RNG = np.random.default_rng(1)
A, B = RNG.integers(-4, 5, (2, 64, 64)).astype(np.float32)
MATRICES = """
    float a[64][64], b[64][64], c[64][64];
    float *const shared_a = (float *)SMEM_BASE, *const shared_b = shared_a + 4096;
    float *const shared_c = shared_b + 4096;
"""
CONFIGURE = """
    simt_gemmini_config_load(unit, 0, 256);
    simt_gemmini_config_load(unit, 1, 256);
    simt_gemmini_config_store(unit, 256);
"""


@pytest.fixture
def product(execute):
    def product(body, header="simt/gemmini.h", **settings):
        text = f"#include <{header}>\n{MATRICES} int main() {{ {body} }}"
        settings = {"cores": 1} | {f"gemmini.{key}": value for key, value in settings.items()}
        return execute(text, {"a": A, "b": B}, {"c": "f32:64x64"}, settings, timed=True).tiles["c"]

    return product


@pytest.mark.parametrize("generation", [1, 3])
def test_the_manuals_example(generation, tmp_path):
    manual = (Path(__file__).parents[3] / "docs/reference/matrix-units.md").read_text(encoding="utf-8")
    source = tmp_path / "example.c"
    source.write_text(re.search("```c\n(.*?)```", manual, re.DOTALL)[1])
    a, b = A[:20, :12].copy(), B[:12, :30].copy()
    options = {"loads": {"a": a, "b": b}, "dumps": {"c": "c:f32:20x30"}, "strict": True}
    run = simt.run(source, settings={"gemmini.cisc_generation": generation}, **options)
    assert run.ok
    assert (run.tiles["c"] == a @ b).all()
    assert run.counters["gemmini"]["macs"] == 20 * 30 * 12


def test_cores_share_blocked_matrices_with_a_smaller_second_unit(product):
    body = f"""
        const unsigned unit = 1;
        for (int y = 0; y < 12; y++)
          for (int x = 0; x < 8; x++) {{
            shared_a[simt_gemmini_index(unit, y, x, 8)] = a[y][x];
            shared_b[simt_gemmini_index(unit, y, x, 8)] = b[y][x];
          }}
        simt_fence();
        simt_gemmini_config_execute(unit, SIMT_GEMMINI_TRANSPOSE_B);
        {CONFIGURE}
        simt_gemmini_matmul(unit, shared_a, shared_b, 0, 12, 12, 8, SIMT_GEMMINI_TRANSPOSE_B);
        simt_gemmini_wait(unit);
        simt_gemmini_matmul(unit, shared_a, shared_b, shared_c, 12, 12, 8,
                            SIMT_GEMMINI_TRANSPOSE_B | SIMT_GEMMINI_ACCUMULATE);
        simt_gemmini_wait(unit);
        simt_gemmini_store_shared(unit, shared_a, 12, 12);
        simt_gemmini_wait(unit);
        for (int y = 0; y < 12; y++)
          for (int x = 0; x < 12; x++)
            c[y][x] = shared_c[simt_gemmini_index(unit, y, x, 12)] +
                      shared_a[simt_gemmini_index(unit, y, x, 12)];
    """
    assert (product(body, second_dim=4)[:12, :12] == 4 * A[:12, :8] @ B[:12, :8].T).all()


def test_basic_commands(product):
    body = f"""
        const unsigned unit = 0;
        const uint64_t sums = simt_gemmini_block(SIMT_GEMMINI_ACCUMULATOR, 5, 7);
        simt_gemmini_config_execute(unit, 0);
        {CONFIGURE}
        simt_gemmini_config_store_scaled(unit, 256, simt_float_bits(0.5f), 1);
        simt_gemmini_mvin(unit, 0, a, simt_gemmini_block(0, 5, 8));
        simt_gemmini_mvin(unit, 1, b, simt_gemmini_block(8, 8, 7));
        simt_gemmini_preload(unit, simt_gemmini_block(8, 8, 7), sums);
        simt_gemmini_compute(unit, simt_gemmini_block(0, 5, 8), SIMT_GEMMINI_NOWHERE, 1);
        simt_gemmini_mvout_spad(unit, 16, 1, sums);
        simt_gemmini_mvout(unit, c, simt_gemmini_block(16, 5, 7));
    """
    assert (product(body)[:5, :7] == np.maximum(A[:5, :8] @ B[:8, :7], 0) / 2).all()


def test_the_names_that_radiance_kernels_use(product):
    body = """
        gemmini_extended_config_ex(WEIGHT_STATIONARY, 0, 0, 1, 0, 0);
        gemmini_extended3_config_ld(256, MVIN_SCALE_IDENTITY, false, 0);
        gemmini_extended3_config_ld(256, MVIN_SCALE_IDENTITY, false, 1);
        gemmini_extended_config_st(256, NO_ACTIVATION, ACC_SCALE_IDENTITY);
        gemmini_tile_load_ab(a[0], b[0], 0, 7, 0, 0, 0, 64, 64, 64, 64, 64, 64);
        gemmini_fence();
        gemmini_tile_compute<true>(0, 7, 8, false);  // region 8 = A B
        gemmini_fence();
        gemmini_tile_store_c_spad(12);
        gemmini_fence();
        gemmini_tile_compute(12, 7, 0, true);  // A B + A B B
        virgo_fence(0);
        gemmini_manual_job();
        sp_tiled_matmul_full_spad_ws(0, SMEM_TO_SPAD(shared_c), 0, 0, 8, 8, 8, 0, 0, 0, 0, 0, 0, 0, 1, 0,
                                     loop_matmul_skips(1, 1, 1, 0, 1))
        gemmini_fence();
        gemmini_tile_store_c_gmem(c[0], 0, 0, std::pair<int, int>{64, 0}.first, 64, 64, 64);
    """
    assert (product(body, "include/gemmini.h", cisc_generation=3) == A @ B + A @ B @ B + A @ A @ B).all()


def test_the_driver_says_when_there_is_no_unit(product):
    with pytest.raises(simt.SimtError, match="no Gemmini unit"):
        product("", units=0)
