"""Real programs under the sanitizer."""

from pathlib import Path

import pytest

import simt

SHARED = Path(__file__).resolve().parents[3] / "shared"
pytestmark = pytest.mark.skipif(not SHARED.is_dir(), reason="needs ../shared")


def test_the_seed_kernel_is_clean():
    """Its overlapping initialisations of the row maxima all store one value."""
    seed = SHARED / "seeds" / "virgo_flash"
    files = {0x9FFF0000: "args.bin", 0xA0000000: "s.npy", 0xA2000000: "v.npy"}
    loads = {address: seed / "case128" / name for address, name in files.items()}
    simt.run(seed / "kernel.cpp", loads=loads, sanitize=True).assert_ok()


@pytest.mark.parametrize("name", ["attention", "histogram", "reduce", "vecadd"])
def test_a_program_that_was_measured_on_the_rtl_is_clean(name):
    elf = SHARED / "timing" / "elf" / f"{name}.w8.elf"
    simt.run(elf, config="vortex", functional=True, sanitize=True).assert_ok()
