"""Every arithmetic instruction against its exact definition.

One program holds a stub for each form of each instruction, and works through a table. A row names a stub, a
mask and fcsr, and has each lane's operands; the program replaces those with the result and the flags.
"""

import random
from functools import cache
from itertools import product

import numpy as np
import pytest

from tests.engine import exact
from tests.engine.exact import INEXACT, INFINITY, MODES, NAN, ONE, SIGN, WORD
from tests.helpers.programs import CODE, INPUT, assemble, run_assembly, run_program

SHAPES = [(1, False), (3, False), (8, False), (8, True), (16, False), (32, False)]  # lanes, timed
IMMEDIATES = (-2048, -1, 0, 1, 31, 1365, 2047)
WITH_IMMEDIATE = {
    **{name + "i": (name, IMMEDIATES) for name in ("add", "and", "or", "xor", "slt")},
    **{name + "i": (name, (0, 1, 17, 31)) for name in ("sll", "srl", "sra")},
    "sltiu": ("sltu", IMMEDIATES),
}
FILES = {name: files for name, (files, _) in (exact.ROUNDING | exact.UNROUNDED).items()}
FILES |= dict.fromkeys(exact.INTEGER, "xxx") | dict.fromkeys(WITH_IMMEDIATE, "xx")
FILES |= dict.fromkeys(exact.BRANCHES, "xxx")

# a0-a2 and fa0-fa2 hold the operands. a3 and fa3 hold another value, for a destination that is no source.
LOOP = """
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
    lw s6, 8(s0)
    addi s0, s0, 12
    add s7, s0, s5
.irp n, 0, 1, 2, 3
    add s8, s0, s5
    lw a\\n, 0(s8)
    flw fa\\n, 0(s8)
    add s0, s0, s4
.endr
    fscsr s6
    jalr s1
    sw a4, 0(s7)
    frflags a4
    sw a4, 0(s8)
    j next_row
"""


def _destinations(name):
    return (3,) if name in exact.BRANCHES else (*range(len(FILES[name]) - 1), 3)


def _last_operands(name):
    if name in WITH_IMMEDIATE:
        return WITH_IMMEDIATE[name][1]
    return (*MODES, "dyn") if name in exact.ROUNDING else (None,)


@cache
def _program():
    """The program, and the address of the stub for each (instruction, last operand, destination)."""
    forms = [(name, *rest) for name in FILES for rest in product(_last_operands(name), _destinations(name))]
    lines = [LOOP]
    for index, (name, last, destination) in enumerate(forms):
        numbers = (destination, 0, 1, 2)
        operands = [f"{'f' * (file == 'f')}a{n}" for file, n in zip(FILES[name], numbers, strict=False)]
        instruction = f"{name} {', '.join(operands)}" + ("" if last is None else f", {last}")
        if name in exact.BRANCHES:
            instruction = f"li a3, 1; {name} a0, a1, 1f; li a3, 0; 1:"
        move = "fmv.x.w" if FILES[name][0] == "f" else "mv"
        lines.append(f"stub{index}: tmc s2; {instruction}; tmc s3; {move} a4, {operands[0]}; ret")
    program = assemble("\n".join(lines))
    return program, {form: program.resolve(f"stub{index}") for index, form in enumerate(forms)}


def _rows(name, last, mode, cases, answers, lanes, rng):
    """Table rows that cover the cases several times over, and the result and flags expected of each row."""
    passes = []
    for flags, is_partial in product((0, INEXACT), (False, True)):
        picks = np.resize(rng.permutation(len(cases)), (-(-len(cases) // lanes), lanes))
        count = len(picks)
        active = rng.random((count, lanes)) < (rng.random((count, 1)) if is_partial else 1)
        active[np.arange(count), rng.integers(lanes, size=count)] = True
        operands = rng.integers(2**32, size=(count, 4, lanes))
        operands[:, : cases.shape[1]] = cases[picks].transpose(0, 2, 1)
        destinations = rng.choice(_destinations(name), count)
        stubs = np.array([_program()[1].get((name, last, number), 0) for number in range(4)])
        frm = MODES.index(mode) if last == "dyn" else rng.integers(8, size=count)
        earlier = flags | (rng.integers(16, size=count) << 1) * (rng.random(count) < 0.1)
        heads = np.stack([stubs[destinations], active @ (1 << np.arange(lanes)), frm << 5 | earlier], axis=1)
        results = np.where(active, answers[picks, 0], operands[np.arange(count), destinations])
        raised = earlier | np.bitwise_or.reduce(answers[picks, 1] * active, axis=1)
        passes.append((np.hstack([heads, operands.reshape(count, -1)]), np.column_stack([results, raised])))
    return passes


def _check(name, groups, divider="ieee"):
    """`groups` holds (last operand, rounding mode, cases, the answer to each case)."""
    rng = np.random.default_rng(1)
    groups = [(last, mode, np.array(cases), np.array(answers)) for last, mode, cases, answers in groups]
    for lanes, timed in SHAPES:
        passes = [rows for group in groups for rows in _rows(name, *group, lanes, rng)]
        table, expected = (np.vstack(part).astype(np.uint32) for part in zip(*passes, strict=True))
        settings = {"lanes": lanes, "fpu.divider": divider}
        result = run_program(_program()[0], settings=settings, loads={INPUT: table}, timed=timed, limit=10**8)
        after = result.words(INPUT, table.size).reshape(table.shape)
        actual = np.column_stack([after[:, 3 : 3 + lanes], after[:, -1]])
        for row in np.flatnonzero((actual != expected).any(axis=1))[:1]:
            with np.printoptions(formatter={"int": hex}):
                pytest.fail(f"{name}, row {table[row]}: got {actual[row]}, expected {expected[row]}")


_EDGES = (0, 1, 0x7F_FFFF, 0x80_0000, ONE - 1, ONE, ONE + 1, INFINITY - 1, INFINITY, INFINITY + 1, NAN + 5)
FLOAT_EDGES = [sign | bits for bits in _EDGES for sign in (0, SIGN)]
INTEGER_EDGES = [n & WORD for n in (0, 1, 2, -1, -2, 31, 32, 33, 2**31 - 1, 2**31, 2**31 + 1, 2**16, -7, 7)]


def _float(rng, exponent):
    """A float near 2**exponent. Short and nearly full fractions make ties and long carries."""
    cut = rng.randrange(24)
    fraction = rng.choice([rng.getrandbits(23), rng.getrandbits(23) >> cut << cut, 1 << cut, -1 << cut, -1])
    return rng.getrandbits(1) << 31 | min(max(exponent + 127, 0), 254) << 23 | fraction & 0x7F_FFFF


def _near(rng, bits):
    return (bits + rng.randint(-2, 2)) & WORD


def _integer(rng):
    cut = rng.randrange(12)
    return rng.choice([1, -1]) * (rng.getrandbits(rng.randint(1, 32)) >> cut << cut) & WORD


def _float_case(rng, name):
    if name.startswith("fcvt"):
        return (rng.choice([_float(rng, rng.randint(-3, 33)), _near(rng, _float(rng, rng.randint(30, 32)))]),)
    if name == "fsqrt.s":
        square = exact.rounded(exact.value(_float(rng, rng.randint(-74, 63))) ** 2, "rne")[0]
        return (_near(rng, square),)
    # Aim the result at an end of the range, or anywhere.
    target = rng.choice([rng.randint(-152, -124), -127, -126, 127, 128, rng.randint(-126, 127)])
    if name not in ("fmul.s", "fdiv.s") and FILES[name] != "ffff":
        a = _float(rng, target)
        return a, rng.choice([_float(rng, target - rng.randrange(27)), _near(rng, a ^ rng.choice([0, SIGN]))])
    first = rng.randint(-60, 60) + target // 2
    a, b = _float(rng, first), _float(rng, first - target if name == "fdiv.s" else target - first)
    if rng.random() < 0.3 and not exact.is_zero(b):  # land within a few units of overflow or underflow
        edge, other = exact.value(rng.choice([0x80_0000, INFINITY - 1])), exact.value(b)
        a = _near(rng, exact.rounded(edge * other if name == "fdiv.s" else edge / other, "rne")[0])
    if FILES[name] != "ffff":
        return a, b
    cancelling = _near(rng, exact.ROUNDING["fmul.s"][1](a, b, "rne")[0] ^ rng.choice([0, SIGN]))
    return a, b, rng.choice([cancelling, _float(rng, target + rng.randint(-70, 50)), rng.choice(FLOAT_EDGES)])


def _cases(name):
    rng = random.Random(name)
    sources = FILES[name][1:]
    edges = list(product(INTEGER_EDGES if sources[0] == "x" else FLOAT_EDGES, repeat=len(sources)))
    edges = rng.sample(edges, min(len(edges), 500))
    if sources[0] == "x":
        return edges + [tuple(_integer(rng) for _ in sources) for _ in range(300)]
    return edges + [_float_case(rng, name)[: len(sources)] for _ in range(700)]


@pytest.mark.parametrize("name", exact.ROUNDING)
def test_rounding_instructions(name):
    cases, groups = _cases(name), []
    for mode in MODES:
        answers = [exact.ROUNDING[name][1](*case, mode) for case in cases]
        groups += [(last, mode, cases, answers) for last in (mode, "dyn")]
    _check(name, groups)


@pytest.mark.parametrize("name", ["fdiv.s", "fsqrt.s"])
def test_fpnew_s_divider(name):
    rng = random.Random(name)
    cases = _cases(name) + [tuple(rng.getrandbits(32) for _ in FILES[name][1:]) for _ in range(400)]
    groups = [(mode, mode, cases, [exact.fpnew(name, *case, mode=mode) for case in cases]) for mode in MODES]
    _check(name, groups, "fpnew")


@pytest.mark.parametrize(("config", "third"), [("radiance", 0x3EAAAAAA), ("vortex", 0x3EAAAAAB)])
def test_a_third_is_each_rtl_s(config, third):
    body = f"li a0, {ONE}; fmv.w.x f0, a0; li a0, 3; fcvt.s.w f1, a0; fdiv.s f0, f0, f1; fmv.x.w a0, f0"
    assert run_assembly(body + "; record a0", config=config).recorded()[0] == third


@pytest.mark.parametrize("name", exact.UNROUNDED)
def test_float_instructions_that_do_not_round(name):
    cases = _cases(name)
    _check(name, [(None, None, cases, [exact.UNROUNDED[name][1](*case) for case in cases])])


@pytest.mark.parametrize("name", exact.INTEGER | exact.BRANCHES)
def test_integer_instructions_and_branches(name):
    cases, define = _cases(name), (exact.INTEGER | exact.BRANCHES)[name]
    _check(name, [(None, None, cases, [(define(*case) & WORD, 0) for case in cases])])


@pytest.mark.parametrize("name", WITH_IMMEDIATE)
def test_instructions_with_an_immediate(name):
    cases = _cases(name)[:100]
    base, immediates = WITH_IMMEDIATE[name]
    define = exact.INTEGER[base]
    _check(name, [(n, None, cases, [(define(a, n & WORD) & WORD, 0) for (a,) in cases]) for n in immediates])


def test_upper_immediates_links_and_x0():
    result = run_assembly("""
        auipc a0, 0x80001
        lui a1, 0xfffff
        jal a2, 1f
    1:  addi a3, a2, 9
        jalr a3, 0(a3)  // bit 0 of the target is dropped
        addi zero, a1, 1
        div zero, a1, a1
        fcvt.w.s zero, f0, rup
        record a0, 0; record a1, 1; record a2, 2; record a3, 3; record zero, 4
    """)
    assert [result.recorded(slot)[0] for slot in range(5)] == [0x1000, 0xFFFFF000, CODE + 12, CODE + 20, 0]


@pytest.mark.parametrize(
    ("name", "operation"), [("fadd.s", np.add), ("fmul.s", np.multiply), ("fdiv.s", np.divide)]
)
def test_the_reference_agrees_with_the_host_when_rounding_to_nearest(name, operation):
    cases = _cases(name)
    with np.errstate(all="ignore"):
        host = operation(*np.array(cases, np.uint32).view(np.float32).T)
    expected = np.where(np.isnan(host), NAN, host.view(np.uint32))
    assert [exact.ROUNDING[name][1](*case, "rne")[0] for case in cases] == expected.tolist()
