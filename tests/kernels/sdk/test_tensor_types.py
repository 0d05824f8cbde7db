import numpy as np
import pytest

import simt

FP16 = {"tensor.input": "fp16"}
WGMMA = {"tensor.input": "fp16", "tensor.style": "wgmma"}

TILE_PRODUCT = """#include <sgemm_impl.hpp>
{type} a[16 * 32], b[32 * 32];
float c[16 * 32];
void task(int tid, void *) {{
  constexpr MemLayout LAYOUT = MemLayout::{layout};
  thread_block_gemm_single_tile<{type}, LAYOUT, LAYOUT, 16, 32, 32, false, true>(a, b, 0, c, tid, 32, 1, 0);
}}
int main() {{ vx_spawn_tasks_cluster(32, task, 0); }}
"""

WGMMA_PRODUCT = """#include <simt/wgmma.hpp>
using namespace simt;
{type} a[16][32], b[16][32];
float c[16][16];
void task(int lane, void *) {{
  {type} *left = ({type} *)SMEM_BASE, *right = left + 512;
  for (unsigned i = 0; i < 512; i += 8) {{
    left[wgmma_index(i / 32, i % 32 + lane)] = a[i / 32][i % 32 + lane];
    right[wgmma_index(i / 32, i % 32 + lane)] = b[i / 32][i % 32 + lane];
  }}
  simt_fence();
  WgmmaAccumulator sum = zero_wgmma_accumulator();
  wgmma(sum, left, right);
  wgmma_wait(sum);
#pragma unroll
  for (unsigned j = 0; j < 32; j++) c[wgmma_row(lane, j)][wgmma_column(lane, j)] = sum.reg[j];
}}
int main() {{ vx_spawn_tasks_cluster(8, task, 0); }}
"""


def small_integers(rows):
    return np.random.default_rng(rows).integers(-7, 8, (rows, 32)).astype(np.float16)


@pytest.mark.parametrize(("layout", "element"), [("K_major", "_Float16"), ("MN_major", "uint16_t")])
def test_the_tile_product_takes_fp16(execute, layout, element):
    a, b = small_integers(16), small_integers(32)
    loads = {"a": a, "b": b} if layout == "K_major" else {"a": a.T, "b": b.T}
    run = execute(TILE_PRODUCT.format(type=element, layout=layout), loads, {"c": "f32:16x32"}, FP16)
    np.testing.assert_array_equal(run.tiles["c"], a @ b.T)


def test_wgmma_and_its_layouts_give_the_product(execute):
    a, b = np.split(small_integers(32), 2)
    text = WGMMA_PRODUCT.format(type="uint16_t")
    run = execute(text, {"a": a, "b": b}, {"c": "f32:16x16"}, WGMMA, timed=True)
    np.testing.assert_array_equal(run.tiles["c"], a @ b.T)


@pytest.mark.parametrize(
    ("text", "element", "settings", "words"),
    [
        (TILE_PRODUCT, "float", FP16, "--config virgo-flash"),
        (TILE_PRODUCT, "uint16_t", {}, "--config virgo-fp16"),
        (TILE_PRODUCT, "int", {}, "tensor operands are float"),
        (TILE_PRODUCT, "__bf16", FP16, "tensor operands are float"),
        (TILE_PRODUCT, "uint16_t", WGMMA, "HMMA tensor cores"),
        (WGMMA_PRODUCT, "uint16_t", FP16, "--config virgo-hopper"),
        (WGMMA_PRODUCT, "float", WGMMA, "operands are fp16"),
    ],
    ids=range(7),
)
def test_an_operand_that_the_tensor_cores_lack_does_not_compile(execute, text, element, settings, words):
    with pytest.raises(simt.SimtError, match=words):
        execute(text.format(type=element, layout="K_major"), settings=settings)


@pytest.mark.parametrize("config", ["virgo-fp16", "virgo-hopper", "vortex"])
def test_fp32_attention_is_refused_on_other_tensor_cores(config):
    with pytest.raises(simt.SimtError, match="--config virgo-flash"):
        simt.run("flash_attention_cpp", config=config)
