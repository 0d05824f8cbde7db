import pytest

from simt.toolchain.spills import with_reloads_awaited, without_needless_saves


def rewritten(*lines):
    return [
        " ".join(line.split()) for line in with_reloads_awaited("\n\t".join(["", *lines])).split("\n")[1:-1]
    ]


def test_a_spill_waits_for_the_reloads_that_nothing_has_used():
    before = ["lw a0, 8(sp)", "flw fa1, 12(sp)", "lw a2, 16(sp)", "add a3, a2, a2"]
    assert rewritten(*before, "sw a3, 4(sp)") == [*before, "mv a0, a0", "fmv.s fa1, fa1", "sw a3, 4(sp)"]


def test_no_reload_is_carried_over_a_branch():
    assert rewritten("lw a0, 8(sp)", "bnez a1, .L1") == ["lw a0, 8(sp)", "mv a0, a0", "bnez a1, .L1"]


def test_other_accesses_are_left_alone():
    lines = ["lw a0, 8(a1)", "sw a2, 4(sp)", "lw a3, 8(sp)", "sw a2, 0(a1)"]
    assert rewritten(*lines) == lines


@pytest.mark.parametrize(
    ("ending", "is_kept"),
    [("ret", True), ("tail other", True), ("call exit", False), ("#APP\n\ttail _exit\n\t#NO_APP", False)],
)
def test_only_a_function_that_can_return_saves_registers(ending, is_kept):
    saves = ["sw ra, 12(sp)", "sw s0, 8(sp)", "fsw fs11, 4(sp)"]
    lines = [".cfi_startproc", "addi sp, sp, -16", *saves, ".cfi_offset ra, -4", "sw s0, 0(sp)", ending]
    text = without_needless_saves("\n\t".join([*lines, ".cfi_endproc"]))
    assert [save in text for save in saves] == [is_kept] * 3
    assert "sw s0, 0(sp)" in text
