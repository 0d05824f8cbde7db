"""Cycles from a command's acceptance until the unit is idle, as measured on the RTL of `virgo-flash`."""

import pytest

from simt.engine.host.observer import Observer
from simt.engine.session import Session
from simt.engine.state.codes import PipeStage
from simt.launch.options import RunOptions
from simt.program import program_from_elf
from simt.target.config import load_config
from simt.target.target import target_for
from simt.toolchain import compile_text
from tests.engine.gemmini import commands as c
from tests.engine.timing.timeline import EventRecorder
from tests.helpers.programs import run_assembly

A, B, C = 0x9100_1000, 0x9200_8000, 0x9300_C000
BANK_ROWS = 1024
FLASH, FP16 = "virgo-flash-ideal", "virgo-fp16"
_LAST_STEP = {"command": "sw t0, 0(s0)", "word": "csrw 0xacc, t0"}
_TO_ACCEPTANCE = {"command": 4, "word": 2}


def _assembly(step):
    """Leaves the last instruction's operand in t0."""
    if step[0] == "word":
        return f"li t0, {step[1]}"
    _, funct, *arguments = step
    halves = [value >> shift & 0xFFFFFFFF for value in arguments for shift in (0, 32)]
    stores = [f"li t0, {half}; sw t0, {0x10 + 4 * index}(s0)" for index, half in enumerate(halves)]
    return "\n".join([*stores, f"li t0, {funct << 25 | 0x20B07B}"])


class Unit(Observer):
    def __init__(self, parts):
        self.state = parts.machine.clusters[0].gemminis.units[0]


def idle_after(steps, config=FLASH):
    """Core 0 sends the steps. The cycles count from when the unit accepts the last."""
    config = load_config(config, {})
    *earlier, last = steps
    lines = [
        "1: lw t0, 0x20(s0); bnez t0, 1b" if step == c.WAIT else f"{_assembly(step)}; {_LAST_STEP[step[0]]}"
        for step in earlier
    ]
    source = f"""
    .globl _start, last
    _start: csrr t0, 0xcc2; bnez t0, 9f; li s0, {c.registers(config["smem.size_kib"])}
        {"; ".join(lines)}
        {_assembly(last)}
        j 2f; .balign 32
    2:
    last: {_LAST_STEP[last[0]]}
    9:  .insn r 0x0b, 0, 0, x0, x0, x0
    """
    program = program_from_elf(compile_text(source, ".S", target_for(config)), "commands")
    session = Session(config, program, RunOptions(max_cycles=100_000))
    batches, unit = session.attach(EventRecorder).batches, session.attach(Unit)
    assert session.finish().status == "ok"
    (events,) = batches
    events = events[events["core"] == 0]
    issues = events[events["stage"] == PipeStage.ISSUE]
    (serial,) = issues["serial"][issues["pc"] == program.resolve("last")]
    (at_unit,) = events["cycle"][(events["serial"] == serial) & (events["stage"] == PipeStage.UNIT)]
    return unit.state.busy_at + 1 - (int(at_unit) + _TO_ACCEPTANCE[last[0]])


def ready(transpose=0, dim=8, stride=256):
    one = 0x3F800000 if dim == 8 else 0x3C00
    loads = [c.config_ld(state, stride, one, dim) for state in (0, 1)]
    return [c.config_ex(transpose=transpose), *loads, c.config_st(stride), c.WAIT]


def loop(stages, i, j, k, *, dim=8, b_row=BANK_ROWS):
    places = c.command(24, 0, b_row + j * k * dim)
    return [c.bounds(dim, i * dim, j * dim, k * dim), places, c.word(2), c.loop(stages, c_row=2 * BANK_ROWS)]


def store(size):
    addresses = [c.command(11, 0, C), c.command(13, 0, 8 * size)]
    return [*addresses, *loop(c.STORE, size, size, 1)]


def load(size):
    return [c.command(10, A, B), c.command(12, 64, 64), *loop(c.LOAD_A | c.LOAD_B, size, size, size)]


@pytest.mark.parametrize(
    ("command", "cycles"),
    [(c.bounds(8, 8, 8, 8), 4), (c.config_ld(0, 256, 0, 8), 6), (c.config_st(256), 6), (c.config_ex(), 8)],
)
def test_a_setting_ends_where_it_is_kept(command, cycles):
    assert idle_after([command]) == cycles


@pytest.mark.parametrize(("size", "cycles"), [(1, 47), (2, 103), (4, 551)])
def test_a_product_takes_a_pass_for_each_block_of_a(size, cycles):
    assert idle_after(ready() + loop(c.COMPUTE, size, size, size)) == cycles


def test_a_cisc_word_sends_its_loop_as_its_third_command():
    assert idle_after([*ready(), c.word(3 << 16)]) == 2 + 4135


@pytest.mark.parametrize(("transpose", "cycles"), [(1, 39 + 8 * 128), (2, 1320)], ids=["A", "B"])
def test_only_b_takes_longer_to_transpose(transpose, cycles):
    assert idle_after(ready(transpose) + loop(c.COMPUTE, 4, 4, 8)) == cycles


def test_weights_in_the_bank_of_the_inputs_double_the_passes_that_load_them():
    assert idle_after(ready() + loop(c.COMPUTE, 4, 4, 4, b_row=512)) == 671


def test_a_store_waits_while_the_array_adds():
    assert idle_after(ready() + loop(c.COMPUTE | c.STORE | c.TO_SCRATCHPAD, 4, 4, 4)) == 735


@pytest.mark.parametrize(("size", "cycles"), [(2, 61), (4, 193)])
def test_a_store_to_the_scratchpad_takes_three_cycles_more_than_its_rows(size, cycles):
    assert idle_after(ready() + loop(c.STORE | c.TO_SCRATCHPAD, size, size, 1)) == cycles


@pytest.mark.parametrize(("size", "cycles"), [(2, 81), (4, 225), (8, 801)])
def test_a_store_to_memory_takes_three_cycles_for_two_blocks_of_a_row(size, cycles):
    assert idle_after(ready(stride=32 * size) + store(size)) == cycles


def test_a_store_is_sooner_acknowledged_if_the_l2_has_its_lines():
    assert idle_after([*ready(stride=128), *store(4), c.WAIT, *store(4)]) == 225 - 4


@pytest.mark.parametrize(("size", "cycles"), [(2, 155), (4, 455)])
def test_a_load_from_memory(size, cycles):
    assert idle_after(ready() + load(size)) == pytest.approx(cycles, rel=0.03)


@pytest.mark.parametrize(("size", "blocks"), [(2, 8), (4, 32)])
def test_a_load_from_the_l2_writes_a_row_a_cycle(size, blocks):
    assert idle_after([*ready(), *load(size), c.WAIT, *load(size)]) - (32 + 8 * blocks) in range(1, 25)


def test_a_preload_waits_for_its_compute_and_leaves_the_unit_idle():
    """From the compute's issue on, they go as a loop's pair does, whose compute is issued at 8, not 5."""
    preload = c.command(6, c.block(BANK_ROWS, 8, 8), c.block(c.ACC, 8, 8))
    compute = c.command(4, c.block(0, 8, 8), c.block(c.NOWHERE, 8, 8))
    assert idle_after([*ready(), preload, c.WAIT, compute]) == 47 - 3


def test_the_larger_array_follows_the_same_rules():
    """By the RTL's source, a product takes (I J K + 3) DIM + 15 cycles."""
    assert idle_after(ready(dim=16) + loop(c.COMPUTE, 8, 4, 8, dim=16), FP16) == 4159


@pytest.mark.parametrize(("funct", "is_busy"), [(9, 0), (0, 1)], ids=["idle after 4", "idle after 8"])
def test_a_read_sees_the_unit_as_it_is_on_arrival(funct, is_busy):
    """The load follows the command by 6 cycles, and issues before the unit has even accepted that."""
    body = f"""
        lanes 0xff; li a1, {c.registers(64)}; li a2, {funct << 25}; j 1f; .balign 32
    1:  sw a2, 0(a1); lw a0, 0x20(a1); record a0
    """
    assert list(run_assembly(body, timed=True).recorded()[:8]) == [is_busy] * 8
