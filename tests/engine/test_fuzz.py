"""No program can reach host memory or hang the engine: random code on odd machines ends with a status."""

import random
from contextlib import suppress

import numpy as np
import pytest

from simt.engine.native.layout import as_numpy
from simt.program import Program, Segment
from simt.support.errors import SimtError
from simt.target.config import load_config
from simt.target.config.schema import KEYS
from simt.target.isa import Op, isa_for
from simt.target.keys import Choice, Integer
from tests.helpers.programs import CODE, SHARED, load, run_assembly, run_program

ISA = isa_for(load_config("radiance"))
POINTERS = range(24, 32)  # registers that mostly keep their addresses, so that runs last
RISKY = {Op.ECALL, Op.EBREAK, Op.JALR, Op.JOIN, Op.BAR, Op.WSPAWN, Op.HMMA, Op.TMC, Op.PRED}
CSRS = (0x001, 0xCC0, 0xCC1, 0xCC3, 0xCC4, 0xF14, 0xB02)


def _extreme(rng, key):
    if isinstance(key, Integer):
        high = min(key.high, 64)
        return rng.choice([key.low, high, rng.randint(key.low, max(key.low, high))])
    return rng.choice(key.choices if isinstance(key, Choice) else [False, True])


def _machine(rng):
    """An odd shape, with a third of all the other keys at unusual values."""
    window = rng.choice([1, 4, 64, 128])
    config = rng.choice(["radiance", "vortex"])
    settings = {
        "isa": "vortex",
        "tensor.style": "hmma",
        "clusters": rng.choice([1, 1, 2]),
        "cores": rng.choice([1, 2, 3]),
        "warps": rng.choice([1, 2, 3, 8, 17, 32]),
        "lanes": rng.choice([1, 2, 3, 8, 8, 9, 16, 31, 32]),
        "smem.size_kib": rng.choice([window, rng.randint(1, window)]),
        "smem.window_kib": window,
    }
    resolved = load_config(config, settings)
    seed = rng.random()
    for name, key in KEYS.items():
        own = random.Random(f"{seed} {name}")  # so that a new key leaves the other choices as they were
        if name not in settings and own.random() < 1 / 3:
            with suppress(SimtError):  # a value that the key or its rules refuse
                value = _extreme(own, key)
                resolved = load_config(resolved, {name: value})
                settings[name] = value
    return config, settings


def _constant(register, value):
    low = (value + 0x800 & 0xFFF) - 0x800
    upper = ISA.encode("lui", rd=register, imm=(value - low) & 0xFFFFF000)
    return [upper, ISA.encode("addi", rd=register, rs1=register, imm=low)]


def _start(rng, settings):
    """Start every warp and lane, and aim the pointers at the edges of pages and of the memory map."""
    words = [ISA.encode("csrrs", rd=1, csr=0xFC1), *_constant(2, CODE + 16)]
    words += [ISA.encode("vx_wspawn", rs1=1, rs2=2), *_constant(1, -1), ISA.encode("vx_tmc", rs1=1)]
    words += [ISA.encode("csrrs", rd=register, csr=rng.choice(CSRS)) for register in range(2, 12)]
    ends = [SHARED + 1024 * settings[key] - 64 for key in ("smem.size_kib", "smem.window_kib")]
    places = [0, 2**32 - 64, 0xA000_FFC0, 0xA000_0000, SHARED - 64, SHARED + 64, SHARED + 128]
    for register in POINTERS:
        is_wild = rng.random() < 0.1
        words += _constant(register, rng.choice([*ends, CODE + 512] if is_wild else places))
        words += [
            ISA.encode("csrrs", rd=1, csr=0xCC0),
            ISA.encode("slli", rd=1, rs1=1, imm=rng.choice([2, 2, 4, 16, 31] if is_wild else [2, 2, 3, 4])),
            ISA.encode("add", rd=register, rs1=register, rs2=rng.choice([0, 1, 1, 1])),
        ]
    return words


def _instruction(rng, wildness):
    row = rng.choice(ISA.rows)
    if rng.random() < wildness:
        return row.match | rng.getrandbits(32) & ~row.mask
    if row.op in RISKY and rng.random() < 0.9:
        row = rng.choice([row for row in ISA.rows if row.mnemonic in ("lw", "sw", "flw", "fsw")])
    slots = {operand.slot for operand in row.operands}
    fields = {slot: rng.randrange(12) for slot in ("rd", "rs1", "rs2", "rs3") if slot in slots}
    if Op.LB <= row.op <= Op.SW:
        fields |= {"rs1": rng.choice(POINTERS), "imm": 4 * rng.randint(-16, 16)}
    elif Op.BEQ <= row.op <= Op.BGEU or row.op == Op.JAL:
        fields["imm"] = 4 * rng.choice([2, 3, 5, rng.randint(-8, 12)])
    elif "csr" in slots:
        fields["csr"] = 1
    elif "imm" in slots and row.op not in (Op.LUI, Op.AUIPC):
        fields["imm"] = rng.randrange(32)
    return ISA.encode(row.mnemonic, **fields)


def _program(rng, settings, wildness):
    words = _start(rng, settings) + [_instruction(rng, wildness) for _ in range(rng.choice([30, 150]))]
    code = np.array(words + [ISA.encode("vx_tmc")] * 16, np.uint32).tobytes()
    return Program("random", CODE, (Segment(CODE, code, len(code), True),), code)


def run_random_program(seed):
    rng = random.Random(seed)
    config, settings = _machine(rng)
    program = _program(rng, settings, rng.choice([0, 0, 0.02, 1]))
    options = {"config": config, "settings": settings, "strict": rng.random() < 0.4, "limit": 40_000}
    return [run_program(program, status=None, timed=timed, **options).outcome for timed in (False, True)]


@pytest.mark.parametrize("seed", range(60))
def test_random_code_ends_with_a_status(seed):
    for outcome in run_random_program(seed):
        assert outcome.status in ("ok", "failed", "fault", "deadlock", "timeout")
        assert (outcome.status == "ok") == (outcome.message == "")
        assert "the timing model has stalled" not in outcome.message


def state_after(program, settings, loads, is_observed):
    session, _ = load(program, settings=settings, loads=loads, limit=4_000)
    machine = session._state
    machine.is_observed = is_observed  # which sends every instruction through `execute`
    outcome = session.finish()
    warps = [machine.cores[core].warps[index] for core in range(2) for index in range(settings["warps"])]
    registers = [as_numpy(warp.registers, np.uint32, 64 * machine.stride).tolist() for warp in warps]
    places = [(warp.pc, warp.mask, warp.fflags, warp.loop_start, warp.loop_end) for warp in warps]
    memory = [session.memory.read(address, len(data)).tobytes() for address, data in loads.items()]
    return outcome.status, outcome.message, outcome.counters, outcome.findings, places, registers, memory


@pytest.mark.parametrize("seed", range(40))
def test_the_short_way_for_whole_warps_changes_nothing(seed):
    rng = random.Random(seed)
    settings = {"cores": 2, "warps": 3, "lanes": rng.choice([8, 8, 16, 32]), "smem.window_kib": 128}
    settings["smem.size_kib"] = rng.choice([1, 65, 128])
    program = _program(rng, settings, 0)
    loads = {address: rng.randbytes(1024) for address in (0, 0x9FFF_FF00, 0xA000_FF00, SHARED)}
    assert state_after(program, settings, loads, False) == state_after(program, settings, loads, True)


def test_a_deep_fpu_with_one_slot_does_not_stall():
    body = "fmv.w.x f1, a0; fmv.w.x f2, a0; fmv.w.x f3, a0; fmv.x.w a0, f3; record a0"
    run_assembly(body, timed=True, settings={"fpu.slots": 1, "fpu.simple_stages": 29})
