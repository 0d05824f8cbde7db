import pytest

from tests.engine.timing.timeline import time_body
from tests.helpers.programs import run_assembly

SETUP = "li a0, 0xff000000; li a1, 0xff008000"
WGMMA, WAIT = ".insn r 0x7b, 0, 0, x0, a0, a1\n", ".insn r 0x7b, 1, 0, x0, x0, x0\n"
HMMA = ".word 0x7b\n"


def wgmma_times(body, **settings):
    return time_body(body, "virgo-hopper", SETUP, **settings)


def run_everywhere(body, count, config="virgo-hopper", setup=SETUP, **settings):
    """Every warp repeats `body`."""
    text = f"spawn 8, 1f\n1: lanes -1; {setup}\n.rept {count}\n{body}.endr\n"
    return run_assembly(text, config=config, settings=settings, timed=True).outcome


def cycles_each(body, **options):
    """What one more `body` in one warp of each core adds, once the units are full."""
    return (run_everywhere(body, 12, **options).cycles - run_everywhere(body, 4, **options).cycles) / 64


@pytest.mark.parametrize("config", ["virgo-flash", "virgo-fp16"])
def test_eight_warps_finish_an_hmma_every_32_cycles(config):
    assert cycles_each(HMMA, config=config) == pytest.approx(32, abs=0.5)


def test_a_wgmma_retires_before_it_computes_and_the_wait_follows_its_last_step():
    wgmma, wait = wgmma_times(WGMMA + WAIT)
    assert wgmma.commit == wgmma.unit + 5
    # Into the queue and out, eight reads of A, the last one's way back and its buffer, 128 steps, write-back.
    assert wait.issue == wgmma.unit + 1 + 8 + 4 + 128 + 5 + 5


@pytest.mark.parametrize("key", ["tensor.stages", "smem.latency_cycles"])
def test_each_stage_delays_the_wait_by_a_cycle(key):
    fast, slow = (wgmma_times(WGMMA + WAIT, **{key: stages}) for stages in (3, 4))
    assert slow[1].issue - slow[0].issue == fast[1].issue - fast[0].issue + 1


def test_queued_wgmmas_follow_each_other_with_no_gap():
    one, three = (wgmma_times(WGMMA * count + WAIT) for count in (1, 3))
    assert three[-1].issue - three[0].issue == one[-1].issue - one[0].issue + 2 * 128


def test_a_wait_with_nothing_pending_is_not_held():
    (wait,) = wgmma_times(WAIT)
    assert wait.issue == wait.decode + 1


def test_nothing_issues_while_the_unit_reads_accumulators():
    wgmma, *others = wgmma_times(WGMMA + "nop\n" * 12)
    first_step = wgmma.unit + 14
    issues = [times.issue for times in others]
    assert min(issues) < first_step
    assert min(cycle for cycle in issues if cycle >= first_step) == first_step + 128


def test_the_stall_is_put_down_to_the_tensor_unit():
    outcome = run_everywhere(WGMMA + "nop\n" * 8, 4)
    causes = outcome.counters["warp_cycles"]
    assert max(causes, key=causes.get) == "tensor_busy"
    assert sum(causes.values()) == 8 * outcome.cycles


def test_a_wgmma_reads_each_operand_once_and_the_run_waits_for_it():
    outcome = run_everywhere(WGMMA, 3)
    assert outcome.counters["smem"]["bytes_read"] == 8 * 3 * 2048
    assert outcome.cycles > 8 * 3 * 128


def test_a_bank_gives_one_row_a_cycle_to_all_the_ports():
    apart = cycles_each(WGMMA, cores=4)
    together = cycles_each(WGMMA, cores=4, setup="li a0, 0xff000000; li a1, 0xff004000")
    assert 128 <= apart < 136
    assert together == pytest.approx(4 * 2 * 32, abs=2)


def test_device_registers_are_not_shared_memory_traffic():
    body = "li a0, 0xff023000; lw a1, 0x20(a0); sw zero, 0x10(a0); li a0, 0xff000000; lw a1, 0(a0)"
    traffic = run_assembly(body, config="virgo-hopper", timed=True).outcome.counters["smem"]
    assert (traffic["bytes_read"], traffic["bytes_written"]) == (4, 0)
