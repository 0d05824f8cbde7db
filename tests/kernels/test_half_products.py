"""fp16 attention on fp16 tensor cores, against attention written out in fp64."""

import numpy as np
import pytest

import simt
from tests.kernels.test_flash_attention import attention, operands
from tests.lang.kernels import run_strictly


def run(config, gains=(1, 1, 1), **params):
    arrays = zip(operands(1, 9, 21, 1, 1, 16).items(), gains, strict=True)
    inputs = {name: (x * gain).astype(np.float16) for (name, x), gain in arrays}
    result = run_strictly(
        "ring_attention", config=config, inputs=inputs, params=params, settings={"cores": 4}
    )
    o, _ = attention(**inputs, causal=False, scale=0.25)
    np.testing.assert_allclose(np.float64(result.tiles["o"]), o, atol=2**-9 * np.abs(o).max())
    return result.counters["utilisation"]["tensor"] > 0


@pytest.mark.parametrize("config", ["virgo-fp16", "virgo-hopper"])
def test_fp16_goes_to_the_tensor_cores(config):
    assert run(config)


@pytest.mark.parametrize(
    "options",
    [{"half_products": False}, {"gains": (300, 300, 1)}, {"gains": (1, 1, 1e4)}, {"gains": (1, 1, 1e-3)}],
)
def test_unless_it_is_unwanted_or_would_leave_the_range_of_fp16(options):
    assert not run("virgo-fp16", **options)


def test_a_machine_without_them_refuses():
    with pytest.raises(simt.SimtError, match="needs f16 arrays and fp16 tensor cores"):
        run("radiance", half_products=True)
