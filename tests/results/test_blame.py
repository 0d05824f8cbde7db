"""A wait is put down to what it waits for."""

import pytest

import simt
from simt.lang import In, Out, kernel, shared, stage


@kernel
def lopsided(a: In("f32[8, 256]"), b: In("f32[256, 8]"), y: Out("f32[8, 8]")):
    t = shared((8, 8))
    with stage("slow"):  # it has work for one warp
        t[:] = a @ b
    with stage("cheap"):
        y[:] = t.T


def test_waiting_at_a_barrier_goes_to_the_stage_of_the_warp_that_is_awaited():
    run = simt.run(lopsided)
    stages = {entry.name: entry for entry in run.profile.stages}
    assert stages["slow"].cycles > 5 * stages["cheap"].cycles
    assert "stage 'slow'" in run.bottleneck
    waits = [entry.causes.get("barrier", 0) for entry in stages.values()]
    assert min(waits) >= 0
    assert sum(waits) == run.counters["warp_cycles"]["barrier"]


@pytest.mark.parametrize(
    "wait",
    ["simt_gemmini_wait(0)", 'for (int busy = 1; busy;) asm volatile("csrr %0, 0xacc" : "=r"(busy))'],
    ids=["register", "csr"],
)
def test_polling_gemmini_is_waiting_for_gemmini(wait, tmp_path):
    source = tmp_path / "poll.c"
    source.write_text(f"""
        #include <simt.h>
        #include <simt/gemmini.h>
        int main(void) {{
          simt_gemmini_config_execute(0, 0);
          simt_gemmini_matmul(0, (void *)SMEM_BASE, (void *)(SMEM_BASE + SMEM_SIZE / 2), 0, 64, 64, 64, 0);
          simt_fence();
          {wait};
        }}
    """)
    causes = simt.run(source, config="virgo-flash", settings={"cores": 1}).profile.total.causes
    assert "shared_load" not in causes
    assert causes["gemmini"] > 0.7 * 64**3 / 8**2  # the cycles for which the product takes the array
