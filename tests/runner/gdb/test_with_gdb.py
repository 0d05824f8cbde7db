import re

import numpy as np
import pytest

import simt
from tests.helpers.gdb import assembly, debugged, lines, values

DUMPS = {"results": "results:i32:128"}
SCALED = 3 * np.arange(64) + 7
RESULTS = [*SCALED, *(2 * SCALED + 7)]


@pytest.mark.parametrize("functional", [False, True])
@pytest.mark.parametrize("config", ["radiance", "muon"])
def test_a_session_sees_the_program_and_changes_nothing(kernel, config, functional):
    script = """
        info threads
        break task
        @first
        continue
        print $core * 100 + $warp
        @steps
        next
        next
        step
        print $core * 100 + $warp
        @trace
        backtrace
        print counter
        @finish
        finish
        print $core * 100 + $warp
        @instruction
        set $before = $pc
        stepi
        print (int)$pc - (int)$before
        monitor disassemble scale 20
        delete
        @end
        continue
    """
    options = {"config": config, "functional": functional, "dumps": DUMPS}
    run, said = debugged(kernel, script, **options)
    assert re.search(r'\* 1 .*"core 0 warp 0" \(mask 0x', said["start"])
    assert "hit Breakpoint 1, task" in said["first"]
    assert lines(said["steps"]) == [10, 11, 5]
    assert values(said["first"]) == values(said["steps"]) == values(said["finish"])
    assert re.search(r"#0 +scale .*scale.c:5\n#1 .* task .*scale.c:11\n#2 ", said["trace"])
    assert values(said["trace"]) == ["7"]
    assert lines(said["finish"]) == [11]
    assert values(said["instruction"]) == ["8" if config == "muon" else "4"]
    assert re.search(r"<scale.*:  mul", said["instruction"])
    assert "exited normally" in said["end"]
    plain = simt.run(kernel, **options)
    assert run.ok and list(run.tiles["results"]) == RESULTS
    assert (run.cycles, run.counters, run.findings) == (plain.cycles, plain.counters, plain.findings)


@pytest.mark.parametrize(("config", "lanes"), [("radiance", 8), ("muon", 16)])
def test_no_warp_or_lane_slips_past_a_breakpoint_or_watchpoint(kernel, config, lanes):
    step = 8 if config == "muon" else 4
    script = f"""
        break *scale
        break *scale + {step}
        ignore 1 1000
        ignore 2 1000
        break *task if $a0 == 37
        @lane
        continue
        print $a0
        print $lane
        watch results[101]
        watch results[102]
        @watch
        continue
        continue
        @end
        continue
        info breakpoints
    """
    run, said = debugged(kernel, script, config=config, dumps=DUMPS)
    assert values(said["lane"]) == ["37", "5"]
    assert sorted(map(int, re.findall(r"New value = (\d+)", said["watch"]))) == RESULTS[101:103]
    assert re.findall(r"already hit (\d+) time", said["end"])[:2] == [str(2 * 64 // lanes)] * 2
    plain = simt.run(kernel, config=config, dumps=DUMPS)
    assert (run.cycles, run.counters, run.findings) == (plain.cycles, plain.counters, plain.findings)


def test_locals_lanes_and_writes(kernel, tmp_path):
    script = """
        break task if id == 10
        continue
        delete
        eval "break scale thread %d", $_thread
        set scheduler-locking step
        @arguments
        continue
        delete
        print value
        set $lane = 4
        print value
        monitor lane 6
        maintenance flush register-cache
        print value
        monitor lane 99
        monitor registers a0
        @writes
        set var factor = 100
        finish
        next
        print results[14]
        @detach
        detach
    """
    run, said = debugged(kernel, script, reconverge="manual", dumps=DUMPS, out=tmp_path / "run")
    assert "scale (value=10, factor=" in said["arguments"]
    assert values(said["arguments"]) == ["10", "12", "14"]
    assert "there is no lane '99'" in said["arguments"]
    assert " ".join(f"{each:08x}" for each in range(8, 16)) in said["arguments"]
    assert values(said["writes"]) == ["1407"]
    assert run.ok
    assert list(simt.open_run(tmp_path / "run").tiles["results"][13:16]) == [46, 1407, 52]


def test_each_core_has_its_shared_memory_and_a_fault_stops_at_its_lane(tmp_path):
    program = assembly(
        tmp_path,
        """
        li t0, 0xff000000
        csrr t1, 0xcc2
        addi t2, t1, 40
        sw t2, 0(t0)
        li t3, 2
        bne t1, t3, spin
    stored:
        li t2, 15
        .insn r 0x0b, 0, 0, x0, t2, x0
        csrr t2, 0xcc0
        srli t2, t2, 1
    guilty:
        lw t0, 0x100(t2)
    spin:
        j spin
        """,
    )
    script = """
        break *stored
        continue
        print *(int *)0xff000000
        thread 1
        print *(int *)0xff000000
        @fault
        continue
        print $pc == &guilty
        print $core
        print $lane
        set var *(int *)0xa0000000 = 1
        @end
        continue
    """
    run, said = debugged(program, script, config="vortex", settings={"cores": 4}, functional=True)
    assert values(said["start"]) == ["42", "40"]
    assert "SIGBUS" in said["fault"] and "misaligned access" in said["fault"]
    assert values(said["fault"]) == ["1", "2", "2"]
    assert "Cannot access memory" in said["fault"]
    assert "terminated with signal SIGBUS" in said["end"]
    assert run.status == "fault"


def test_a_step_waits_at_a_barrier_a_warp_ends_and_a_deadlock_stops(tmp_path):
    program = assembly(
        tmp_path,
        """
        li t0, 2
        la t1, late
        .insn r 0x0b, 1, 0, x0, t0, t1
    wait:
        .insn r 0x0b, 4, 0, x0, x0, t0
        nop
    after:
        .insn r 0x0b, 0, 0, x0, x0, x0
    late:
        li t0, 50
    1:  addi t0, t0, -1
        bnez t0, 1b
        li t0, 2
        .insn r 0x0b, 4, 0, x0, x0, t0
        li t1, 50
    1:  addi t1, t1, -1
        bnez t1, 1b
    stuck:
        .insn r 0x0b, 4, 0, x0, x0, t0
        """,
    )
    script = """
        break *wait
        continue
        stepi
        info threads
        stepi
        print $pc == &after
        @ended
        stepi
        @deadlock
        continue
        print $pc == &stuck
        print $warp
        kill
    """
    run, said = debugged(program, script, settings={"cores": 1})
    assert re.search(r'"core 0 warp 0" .*at barrier 0', said["start"])
    assert values(said["start"]) == ["1"]
    assert "core 0 warp 0 has ended" in said["ended"]
    assert "deadlock" in said["deadlock"] and values(said["deadlock"]) == ["1", "1"]
    assert run.status == "deadlock"


def test_muons_shared_space_and_exit_status(tmp_path):
    (program := tmp_path / "shared.S").write_text("""
        .globl _start
    _start:
        li a9, 77
        sw.shared a9, 64(zero)
        lw.shared t1, 64(zero)
        li t0, 7
        tohost t0
    """)
    script = """
        awatch *(int *)64
        continue
        print $a9
        continue
        @end
        continue
    """
    run, said = debugged(program, script, config="muon", settings={"cores": 1}, functional=True)
    assert re.search(r"New value = 77.*\nValue = 77", said["start"], re.S)
    assert values(said["start"]) == ["77"]
    assert lines(said["start"]) == [4, 6, 7]
    assert "exited with code 03" in said["end"]
    assert run.status == "failed"


def test_a_python_kernel_shows_its_lines_and_can_be_killed(tmp_path):
    source = simt.support.paths.data_dir("kernels") / "examples" / "vector_add.py"
    line = max(number for number, text in enumerate(source.read_text().splitlines(), 1) if "] = " in text)
    script = f"""
        tbreak vector_add
        continue
        break vector_add.py:{line}
        continue
        monitor arrays
        kill
    """
    run, said = debugged("vector_add", script, functional=True, out=tmp_path / "run")
    assert f"{line}\t{source.read_text().splitlines()[line - 1]}" in said["start"]
    assert re.search(r"hit Temporary breakpoint 1, .*vector_add.py", said["start"])
    assert re.search(r"0xa[0-9a-f]{7}  \w+: float32", said["start"])
    assert (run.status, run.stopped) == ("interrupted", False)
    assert "killed from GDB" in simt.open_run(tmp_path / "run").message


def test_gemminis_dma_meets_a_watchpoint():
    options = {"params": {"n": 128, "style": "virgo"}, "config": "virgo-hopper", "functional": True}
    plain = simt.run("gemm", **options)
    record = plain.tile_records["c"]
    run, said = debugged("gemm", f"watch *(short *){record.address + 2}\ncontinue\ndetach", **options)
    assert "The matrix unit made this access" in said["start"] and "New value" in said["start"]
    assert run.ok and run.warp_instructions == plain.warp_instructions


@pytest.mark.parametrize(("function", "command"), [("task", "next"), ("scale", "finish")])
def test_a_command_keeps_its_frame_though_gdb_has_another_lanes_registers(kernel, function, command):
    script = f"""
        break {function}
        continue
        delete
        monitor lane 3
        @command
        {command}
        maintenance flush register-cache
        print $lane
    """
    _, said = debugged(kernel, script, reconverge="manual", functional=True)
    assert (lines(said["command"]), values(said["command"])[-1]) == ([10], "3")


@pytest.mark.parametrize(("config", "lane"), [("radiance", "5"), ("muon", "13")])
@pytest.mark.parametrize("failing", ["assert(id != 13)", "if (id == 13) abort()"])
def test_an_abort_leads_to_its_line_and_lane(tmp_path, config, lane, failing):
    (path := tmp_path / "fails.c").write_text(f"""\
        #include <assert.h>
        #include <stdlib.h>
        #include <vx_spawn.h>
        void task(int id, void *unused) {{
          {failing};
        }}
        int main(void) {{ vx_spawn_tasks(16, task, 0); }}
    """)
    _, said = debugged(path, "continue\nbacktrace\nprint $lane", config=config, functional=True)
    assert re.search(r"#\d .* task .*fails.c:5", said["start"])
    assert values(said["start"]) == [lane]


@pytest.mark.parametrize("functional", [False, True])
def test_wgmma_meets_a_read_watchpoint(tmp_path, functional):
    text = """
        li t0, -1
        .insn r 0x0b, 0, 0, x0, t0, x0
        li t0, 0xff000000
        li t1, 0xff001000
        .insn r 0x7b, 0, 0, x0, t0, t1
    after:
        .insn r 0x7b, 1, 0, x0, x0, x0
        .insn r 0x0b, 0, 0, x0, x0, x0
    """
    script = "rwatch *(int *)0xff001040\n continue\n print $pc == &after\n detach"
    run, said = debugged(assembly(tmp_path, text), script, config="virgo-hopper", functional=functional)
    assert "hit Hardware read watchpoint" in said["start"] and values(said["start"]) == ["1"]
    assert run.status == "ok"


@pytest.mark.parametrize(("last", "status"), [("kill", "interrupted"), ("detach", "ok")])
def test_leaving_at_the_first_instruction_stores_the_run(kernel, tmp_path, last, status):
    debugged(kernel, last, out=tmp_path / "run")
    assert simt.open_run(tmp_path / "run").status == status
