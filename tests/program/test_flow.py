import random

import pytest

from simt.program.flow import Meeting, Reconvergence, reconvergence_point
from simt.target.isa import load_isa

ISA = load_isa(("rv32i", "vortex"))
BASE = 0x8000_0000
RETURN, NEVER, UNRESOLVED = (Reconvergence(Meeting[name]) for name in ("AT_RETURN", "NEVER", "UNRESOLVED"))


def at(index):
    return Reconvergence(Meeting.AT_ADDRESS, BASE + 4 * index)


def word(index, name, target=None):
    offset = 0 if target is None else 4 * (int(target) - index)
    mnemonic, operands = {
        "op": ("addi", {"rd": 10, "rs1": 10, "imm": 1}),
        "if": ("bne", {"rs1": 10, "imm": offset}),
        "goto": ("jal", {"imm": offset}),
        "call": ("jal", {"rd": 1, "imm": offset}),
        "auipc": ("auipc", {"rd": 6}),
        "far_call": ("jalr", {"rd": 1, "rs1": 6, "imm": offset + 4}),
        "tail": ("jalr", {"rs1": 6, "imm": offset + 4}),
        "call_pointer": ("jalr", {"rd": 1, "rs1": 15}),
        "switch": ("jalr", {"rs1": 15}),
        "ret": ("jalr", {"rs1": 1}),
        "trap": ("ebreak", {}),
        "stop": ("vx_tmc", {}),
        "clear": ("addi", {"rd": 10}),
        "tmc": ("vx_tmc", {"rs1": 10}),
    }[name]
    return ISA.encode(mnemonic, **operands)


def meet(sketch, targets=()):
    """Where the first of a sketch's instructions reconverges. Targets count instructions from 0."""
    words = [word(index, *text.split()) for index, text in enumerate(sketch.split(";"))]
    code = ISA.decode(b"".join(w.to_bytes(4, "little") for w in words))
    by_address = {BASE + 4 * index: micro_op for index, micro_op in enumerate(code)}
    return reconvergence_point(by_address.get, BASE, 4, targets=[BASE + 4 * t for t in targets])


CASES = {
    "if": ("if 2; op; op; ret", at(2)),
    "if-else": ("if 3; op; goto 4; op; op; ret", at(4)),
    "side placed after the return": ("if 3; op; ret; op; goto 1", at(1)),
    "loop exit": ("if 3; op; goto 0; op; ret", at(3)),
    "loop with a break": ("if 4; if 5; op; goto 0; op; ret", at(5)),
    "two returns": ("if 2; ret; ret", RETURN),
    "call falls through": ("if 2; call 4; op; ret; ret", at(2)),
    "recursive call falls through": ("if 2; call 0; ret", at(2)),
    "call through a pointer falls through": ("if 2; call_pointer; ret", at(2)),
    "noreturn call": ("if 3; if 5; op; op; ret; call 7; ret; trap", at(3)),
    "far noreturn call": ("if 2; if 3; ret; auipc; far_call 6; ret; goto 6", at(2)),
    "noreturn through two calls": ("if 2; if 3; ret; call 5; ret; call 7; ret; stop", at(2)),
    "tail call": ("if 3; auipc; tail 4; ret; switch", RETURN),
    "tail call that cannot return": ("if 2; if 3; ret; auipc; tail 5; trap", at(2)),
    "ebreak": ("if 2; if 3; ret; trap; ret", at(2)),
    "tmc x0": ("if 2; if 3; ret; stop; ret", at(2)),
    "tmc of a cleared register": ("if 2; if 3; ret; clear; tmc; ret", at(2)),
    "tmc of any other value": ("if 2; if 3; ret; tmc; ret", RETURN),
    "running off the code": ("if 2; if 3; ret; op", at(2)),
    "endless loop": ("if 2; if 3; ret; goto 3", at(2)),
    "no side returns": ("if 2; trap; stop", NEVER),
    "two endless loops": ("if 2; goto 1; goto 2", NEVER),
    "sides join before the warp stops": ("if 2; op; op; stop", at(2)),
    "indirect jump on the way": ("if 2; switch; ret", UNRESOLVED),
    "indirect jump after the meeting": ("if 2; op; op; switch", at(2)),
    "indirect jump in a callee": ("if 2; call 3; ret; switch", at(2)),
    "divergent call": ("call_pointer; ret", at(1)),
    "divergent return": ("ret", RETURN),
    "divergent jump to unknown targets": ("switch; ret", UNRESOLVED),
}


@pytest.mark.parametrize(("sketch", "expected"), CASES.values(), ids=CASES)
def test_small_graphs(sketch, expected):
    assert meet(sketch) == expected


def test_a_divergent_jump_meets_after_the_targets_that_the_lanes_chose():
    assert meet("switch; op; goto 4; op; op; ret", targets=[1, 3]) == at(4)


def test_a_very_deep_chain_of_calls_falls_through():
    chain = "".join(f"; call {index + 2}; ret" for index in range(3, 2003, 2))
    assert meet(f"if 2; call 3; ret{chain}; ret") == at(2)


def test_exploring_gives_up_on_endless_code(monkeypatch):
    monkeypatch.setattr("simt.program.flow._MAX_INSTRUCTIONS", 1000)
    branch = ISA.decode(word(0, "if", 2).to_bytes(4, "little"))[0]
    assert reconvergence_point(lambda pc: branch, BASE, 4) == UNRESOLVED


def by_definition(edges, ends):
    """Node 0's nearest post-dominator; "end" if it has none; None if it reaches no end."""

    def reaches_end(start, without):
        seen, todo = {without}, [start]
        while todo:
            if (node := todo.pop()) not in seen:
                seen.add(node)
                todo += edges[node]
        return bool((seen - {without}) & ends)

    if not reaches_end(0, None):
        return None
    dominators = [node for node in range(1, len(edges)) if not reaches_end(0, node)]
    nearest = [d for d in dominators if all(not reaches_end(d, other) for other in dominators)]
    return nearest[0] if nearest else "end"


def test_random_graphs_agree_with_the_definition():
    rng = random.Random(1)
    outcomes = set()
    for _ in range(1500):
        size = rng.randint(3, 14)
        middle = rng.choices(["op", "if", "goto", "ret", "trap"], [4, 5, 2, 1, 1], k=size - 2)
        names = ["if", *middle, rng.choice(["ret", "ret", "trap", "goto"])]
        targets = [rng.randrange(size) for _ in names]
        edges = [
            [index + 1] * (name in ("op", "if")) + [target] * (name in ("if", "goto"))
            for index, (name, target) in enumerate(zip(names, targets, strict=True))
        ]
        point = by_definition(edges, {index for index, name in enumerate(names) if name == "ret"})
        if point is None:
            point = by_definition(edges, {index for index, name in enumerate(names) if name == "trap"})
            expected = NEVER if point in (None, "end") else at(point)
        else:
            expected = RETURN if point == "end" else at(point)
        sketch = "; ".join(f"{name} {target}" for name, target in zip(names, targets, strict=True))
        assert meet(sketch) == expected, sketch
        outcomes.add(expected.meeting)
    assert outcomes == {Meeting.AT_ADDRESS, Meeting.AT_RETURN, Meeting.NEVER}
