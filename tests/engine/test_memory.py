import random

import numpy as np
import pytest

from simt.support.errors import SimtError
from tests.helpers.programs import (
    CODE,
    INPUT,
    OUTPUT,
    SHARED,
    assemble,
    both_modes,
    load,
    run_assembly,
    run_program,
)

SIZES = {"lb": 1, "lh": 2, "lw": 4, "lbu": 1, "lhu": 2, "flw": 4, "sb": 1, "sh": 2, "sw": 4, "fsw": 4}
STORES = ("sb", "sh", "sw", "fsw")
REACH = 512  # bytes on each side of an edge
SMALL_WINDOW = {"smem.size_kib": 4, "smem.window_kib": 4}

# A row has a stub, a mask, then each lane's address and value. The value is replaced by the data register.
ACCESSES = """
    lanes -1
    li s3, -1
    csrr s4, 0xfc0
    slli s4, s4, 2
    csrr s5, 0xcc0
    slli s5, s5, 2
    li s0, INPUT
next_row:
    lw s1, 0(s0)
    bnez s1, 1f
    tmc zero
1:  lw s2, 4(s0)
    add s6, s0, s5
    lw a0, 8(s6)
    add s6, s6, s4
    lw a1, 8(s6)
    fmv.w.x fa1, a1
    addi a0, a0, 12
    jalr s1
    sw a1, 8(s6)
    sub s0, s6, s5
    add s0, s0, s4
    addi s0, s0, 8
    j next_row
.irp op, lb, lh, lw, lbu, lhu, sb, sh, sw
do_\\op: tmc s2; \\op a1, -12(a0); tmc s3; ret
.endr
.irp op, flw, fsw
do_\\op: tmc s2; \\op fa1, -12(a0); tmc s3; fmv.x.w a1, fa1; ret
.endr
"""


def _addresses(rng, edges, size, lanes):
    start = rng.choice(edges) + size * rng.randint(-lanes - 2, 2)
    stride = rng.choice([0, size, size, size, 4, 8, -size, None])
    if stride is None:
        return [(rng.choice(edges) + size * rng.randint(-9, 9)) % 2**32 for _ in range(lanes)]
    return [(start + stride * lane) % 2**32 for lane in range(lanes)]


@both_modes
@pytest.mark.parametrize("lanes", [1, 3, 8, 16, 32])
@pytest.mark.parametrize(
    ("settings", "edges"),
    [
        ({}, [0, 0xB001_0000, 0xB002_8000]),
        ({"smem.size_kib": 128}, [SHARED, SHARED + 0x1_0000]),
        (SMALL_WINDOW, [SHARED + 4096]),
    ],
    ids=["global", "shared", "end of a window inside a page"],
)
def test_every_width_and_pattern_across_edges(settings, edges, lanes, timed):
    rng, program = random.Random(lanes), assemble(ACCESSES)
    window = range(SHARED, SHARED + 1024 * settings.get("smem.size_kib", 0))
    memory, table, expected = {}, [], []
    for _ in range(250):
        op = rng.choice(list(SIZES))
        size, mask = SIZES[op], rng.choice([2**lanes - 1, rng.randrange(1, 2**lanes)])
        addresses, values = _addresses(rng, edges, size, lanes), [rng.getrandbits(32) for _ in range(lanes)]
        head = [program.resolve(f"do_{op}"), mask, *addresses]
        table += head + values
        active = [lane for lane in range(lanes) if mask >> lane & 1]
        if op in STORES:
            if mask & 1 and len({addresses[lane] for lane in active}) == 1:
                active = [0]
            # The highest unaligned lane wins in shared memory, and the lowest in the coalescer.
            wires = min(8, 1 << (lanes - 1).bit_length())
            turns = {
                lane: lane + lanes * ((addresses[lane] // 4 - lane) % wires != 0)
                if addresses[lane] in window
                else -lane
                for lane in active
            }
            for lane in sorted(active, key=turns.get):
                memory |= enumerate(values[lane].to_bytes(4, "little")[:size], addresses[lane])
        else:
            for lane in active:
                data = bytes(memory.get(addresses[lane] + byte, 0) for byte in range(size))
                values[lane] = int.from_bytes(data, "little", signed=op in ("lb", "lh")) % 2**32
        expected += head + values

    loads = {INPUT: np.array(table, np.uint32)}
    result = run_program(program, settings={"lanes": lanes, **settings}, loads=loads, timed=timed)
    assert result.words(INPUT, len(table)).tolist() == expected
    for start in [start % 2**32 for edge in edges for start in (edge - REACH, edge)]:
        span = range(start, start + REACH)
        assert result.machine.memory.read(start, REACH).tolist() == [memory.get(at, 0) for at in span]
        assert result.machine.memory.written(start, REACH).tolist() == [at in memory for at in span]


@both_modes
def test_a_load_can_replace_its_own_address_and_x0_stays_zero(timed):
    body = """
        lanes 0xff
        csrr a0, 0xcc0; slli a0, a0, 2; li a1, INPUT; add a0, a0, a1
        lw a0, 0(a0)
        lw a0, 0(a0)
        lw zero, 0(a1)
        fence
        record a0, 0; record zero, 1
    """
    pointers = INPUT + 4 * np.arange(7, -1, -1, dtype=np.uint32)
    result = run_assembly(body, loads={INPUT: pointers}, timed=timed)
    assert result.recorded(0)[:8] == pointers[::-1].tolist()
    assert result.recorded(1)[:8] == [0] * 8
    assert result.words(INPUT, 1) == pointers[0]
    assert not result.machine.memory.written(0, 4).any()


@both_modes
@pytest.mark.parametrize("store", ["lw a2, 4(a1); sw a2, 0(a1)", "lbu a2, 7(a1); sb a2, 3(a1)"])
def test_a_store_into_code_takes_effect(store, timed):
    body = f"""
        call patched
        record a0, 0
        la a1, patched
        {store}
        call patched
        record a0, 1
        tmc zero
    patched:
        addi a0, a0, 0x10
        addi a0, a0, 0x200
        ret
    """
    result = run_assembly(body, timed=timed)
    assert (result.recorded(0)[0], result.recorded(1)[0]) == (0x210, 0x610)


def test_a_host_write_into_running_code_takes_effect():
    program = assemble("spin: j spin")
    machine, _ = load(program)
    no_op = (0x13).to_bytes(4, "little")
    assert machine.finish(on_progress=lambda *_: machine.memory.write(CODE, no_op)).status == "ok"


@pytest.mark.parametrize(("scope", "expected"), [("cluster", [3, 3, 7, 7]), ("core", [1, 2, 3, 4])])
def test_who_shares_a_shared_memory(scope, expected):
    body = """
        csrr a0, 0xcc2; andi a1, a0, 1; slli a1, a1, 2; li a2, SHARED; add a1, a1, a2
        addi a0, a0, 1
        sw a0, 0(a1)
        barrier 0, 1
        lw a0, 0(a2); lw a1, 4(a2); lw a3, 8(a2)
        add a0, a0, a1
        record a0, 0; record a3, 1
    """
    settings = {"clusters": 2, "cores": 2, "warps": 1, "lanes": 1, "smem.scope": scope}
    result = run_assembly(body, settings=settings, loads={SHARED + 8: b"\x2a"})
    assert result.recorded(0) == expected
    assert result.recorded(1) == [42] * 4  # the host loads every shared memory


@pytest.mark.parametrize("address", [0, 0xA000_FFFD, SHARED - 3, 2**32 - 9])
def test_the_host_reads_back_what_it_wrote(address):
    memory = load(assemble("nop"))[0].memory
    memory.write(address + 1, b"1234567")
    assert memory.read(address, 9).tobytes() == b"\x001234567\0"
    assert memory.written(address, 9).tolist() == [False] + [True] * 7 + [False]


def test_the_written_extent_ends_with_the_last_written_word():
    machine, _ = load(assemble("nop"))
    assert machine.memory.written_extent(OUTPUT, 1 << 24) == 0
    machine.memory.write(OUTPUT + 0x2_0005, b"\0")
    assert machine.memory.written_extent(OUTPUT, 1 << 24) == 0x2_0008
    assert machine.memory.written_extent(OUTPUT, 0x2_0006) == 0x2_0006


@pytest.mark.parametrize(
    ("address", "cause"), [(2**32 - 3, "do not fit"), (-1, "do not fit"), (SHARED + 0x1_8000, "no memory at")]
)
def test_a_host_write_outside_memory_is_refused(address, cause):
    machine, _ = load(assemble("nop"))
    with pytest.raises(SimtError, match=cause):
        machine.memory.write(address, b"1234")
