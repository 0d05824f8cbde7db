import pytest

from tests.helpers.gdb import assembly, debugged, values

every_pipeline = pytest.mark.parametrize(
    ("config", "functional"), [("radiance", False), ("muon", False), ("radiance", True)]
)


@every_pipeline
def test_a_jump_skips_any_instruction_and_those_fetched_behind_it(tmp_path, config, functional):
    end = "vx_tmc zero" if config == "muon" else ".insn r 0x0b, 0, 0, x0, x0, x0"
    skipped = ["addi s1, s1, 1", "lw s1, 1(zero)", "sw s0, 0(s2)", "j wrong", "csrr s1, 0xcc4", "fence", end]
    skipped += ["sw.shared s0, 64(zero)"] * (config == "muon")
    # Fetch runs ahead while the warp waits for the division.
    blocks = "".join(
        f"div s4, s0, s0\n addi s4, s4, 1\n from{n}: {each}\n addi s1, s1, 1\n j wrong\n"
        f"to{n}: addi s3, s3, 1\n"
        for n, each in enumerate(skipped)
    )
    program = assembly(tmp_path, f"li s0, 3\n li s2, 0xa0000000\n {blocks} done: {end}\n wrong: j wrong")
    script = [f"break *from{n}" for n in range(len(skipped))] + ["break *done", "continue"]
    script += ["set $s3 = 100", "set $pc = to0", "stepi", "print $s3", "continue"]
    script += [f"jump *to{n}" for n in range(1, len(skipped))]
    script += ["print $s1", "print $s3", "print *(int *)0xa0000000", "continue"]
    options = {"config": config, "functional": functional, "settings": {"cores": 1}, "max_cycles": 50_000}
    run, said = debugged(program, "\n".join(script), **options)
    assert values(said["start"]) == ["101", "0", str(100 + len(skipped)), "0"]
    assert run.ok


@every_pipeline
def test_a_call_leaves_every_lane_as_it_was(kernel, config, functional):
    script = """
        break task
        continue
        set $had = $mask
        print ((int (*)(int, int))scale)(5, 6)
        print ((int (*)(int, int))scale)(2, 2)
        print $mask == $had
        detach
    """
    run, said = debugged(kernel, script, config=config, functional=functional, dumps={"r": "results:i32:64"})
    assert values(said["start"]) == ["37", "11", "1"]
    assert run.ok and list(run.tiles["r"]) == [3 * task + 7 for task in range(64)]


def test_a_return_of_one_lane_is_refused_and_undone(kernel):
    script = """
        break scale
        continue
        up
        return
        detach
    """
    run, said = debugged(kernel, script, reconverge="manual", functional=True, dumps={"r": "results:i32:64"})
    assert "would unwind just one of the warp's lanes" in said["start"]
    assert run.ok and list(run.tiles["r"]) == [3 * task + 7 for task in range(64)]


def test_a_timed_barrier_is_not_skipped(tmp_path):
    text = "li t0, 1\n wait: .insn r 0x0b, 4, 0, x0, x0, t0\n end: .insn r 0x0b, 0, 0, x0, x0, x0"
    script = "break *wait\n continue\n jump *end\n detach"
    run, said = debugged(assembly(tmp_path, text), script, settings={"cores": 1})
    assert "cannot skip a barrier" in said["start"] and run.ok
