"""What reports hold, the notes on RTL defects, and code that must raise no alarm."""

import numpy as np
import pytest
from click.testing import CliRunner

import simt
from simt.cli import main
from simt.engine.host.findings import Findings
from simt.engine.host.sanitizer import serving
from simt.engine.host.sanitizer.serving import SanitizerHost
from tests.engine.sanitizer.test_planted import PLANTED
from tests.helpers.programs import SHARED, assemble, both_modes, load


def check_assembly(body, **options):
    machine, _ = load(assemble(body), **options)
    machine.attach(SanitizerHost)
    return machine.finish()


def kinds(reports):
    return [report["kind"] for report in reports]


@pytest.fixture
def check_c(tmp_path):
    def check_c(text, **options):
        source = tmp_path / "kernel.c"
        source.write_text('#include "planted.h"\n' + text)
        return simt.run(source, include_dirs=[PLANTED], sanitize=True, functional=True, **options)

    return check_c


def test_a_race_names_both_accesses_once_and_is_stored(tmp_path):
    arguments = ["run", str(PLANTED / "missing_barrier.c"), "-DBUG=1", "--sanitize", "--out", str(tmp_path)]
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 1
    assert "finding (race)" in result.output
    run = simt.open_run(tmp_path)
    (finding,) = run.findings
    by_access = {access["access"]: access for access in finding["accesses"]}
    thread = {name: (a["warp"] * 4 + a["core"]) * 8 + a["lane"] for name, a in by_access.items()}
    assert (thread["write"], thread["read"]) == ((finding["address"] - SHARED) // 4, 63 - thread["write"])
    assert 0 < finding["accesses"][0]["cycle"] <= finding["accesses"][1]["cycle"] < run.cycles
    assert "missing_barrier.c:5" in finding["message"]
    assert "missing_barrier.c:7" in finding["message"]


def test_an_elf_is_checked_like_its_source_and_only_on_request(tmp_path):
    simt.build(PLANTED / "reused_tile.c", defines={"BUG": 1}, out=tmp_path / "kernel.elf")
    plain, checked = (simt.run(tmp_path / "kernel.elf", sanitize=on) for on in (False, True))
    assert (kinds(plain.findings), kinds(checked.findings)) == ([], ["race"])
    assert plain.counters == checked.counters


BY_LANE = "lanes 255\ncsrr a0, 0xcc0\nslli a1, a0, 2\nli s0, OUTPUT\nli s1, SHARED\n"
UNFENCED = "add a2, s1, a1\nsw a0, 0(a2)\n{}\nxori a2, a2, 4\nlw a3, 0(a2)"
DEFECTS = {  # code that meets each, and similar code that does not
    "lane-conflict": ("sw a0, 0(s1)", "sw s0, 0(s1)"),
    "half-warp-split": ("slti a2, a0, 4\nsplit a3, a2\njoin a3", "slti a2, a0, 3\nsplit a3, a2\njoin a3"),
    "load-to-x0": ("lw zero, 0(s0)", "lw a2, 0(s0)"),
    "lane-order": ("lw a4, 0(s0)\n" + UNFENCED.format(""), "lw a4, 0(s0)\n" + UNFENCED.format("fence")),
}


@pytest.mark.parametrize("kind", DEFECTS)
def test_code_that_meets_an_rtl_defect_gets_a_note(kind):
    meets, avoids = (check_assembly(BY_LANE + body) for body in DEFECTS[kind])
    assert (meets.status, meets.findings, kinds(meets.notes)) == ("ok", [], [kind])
    assert (avoids.status, avoids.findings, avoids.notes) == ("ok", [], [])


def test_a_command_from_both_halves_of_a_warp_gets_a_note():
    body = "lanes {}\nli a0, 16\ncsrw 0xacc, a0"
    assert check_assembly(body.format(15), config="virgo-flash").notes == []
    assert kinds(check_assembly(body.format(17), config="virgo-flash").notes) == ["repeated-command"]


def test_a_wgmma_gets_a_note_on_any_warp_but_the_first():
    body = "spawn {}, 1f\n1: li a0, SHARED\n.insn r 0x7b, 0, 0, x0, a0, a0"
    options = {"config": "virgo-hopper", "loads": {SHARED: bytes(1024)}}
    assert check_assembly(body.format(1), **options).notes == []
    assert kinds(check_assembly(body.format(2), **options).notes) == ["wgmma-accumulators"]


@both_modes
def test_a_barrier_in_a_branch_with_no_split_is_a_finding_as_well_as_a_fault(timed):
    outcome = check_assembly(BY_LANE + "beqz a0, 1f\nbarrier 0, 1\n1: nop", timed=timed)
    assert (outcome.status, kinds(outcome.findings)) == ("fault", ["divergent-barrier"])


@pytest.mark.parametrize(
    ("statement", "complaint"),
    [
        ("out[t] = scratch[t];", None),
        ("out[t] = scratch[t + 1];", "past the end of the input at 0xb0000000 (byte 256 of 256)"),
        ("out[t + 1] = 1;", "past the end of tile 'out' (byte 256 of 256)"),
        ("out[t - 1] = 1;", "before the start of tile 'out' (byte -4 of 256)"),
        ("scratch[THREADS + t] = 1; out[t] = scratch[THREADS + t];", None),
    ],
)
def test_a_launch_declares_its_inputs_and_tiles(tmp_path, statement, complaint):
    source = tmp_path / "kernel.c"
    source.write_text(f'#include "planted.h"\nKERNEL {{ {statement} }}')

    @simt.host_side()
    def kernel(host):
        host.program(source, include_dirs=[PLANTED])
        host.load(0xB0000000, np.arange(64, dtype=np.int32))
        host.tile("out", 0xC0000000, shape=64)

    findings = simt.run(kernel, sanitize=True, functional=True).findings
    assert kinds(findings) == ["out-of-bounds"] * bool(complaint)
    assert all(complaint in finding["message"] for finding in findings)


HARMLESS = {
    "a dump of part of an array": "KERNEL { out[t] = t; }",
    "printing from every warp": 'KERNEL { vx_printf("%d %s %f\\n", t, lane ? "a" : "b", 0.5f); }',
    "arrays that take turns": """
        static int ping[THREADS], pong[THREADS];
        KERNEL {
          _Pragma("nounroll") for (int step = 0; step < simt_opaque(4); step++) {
            int *from = step & 1 ? ping : pong, *to = step & 1 ? pong : ping;
            to[t] = from[t] + step;
          }
          out[t] = ping[t] + pong[t];
        }""",
    "small arrays that the compiler reaches from one base": """
        static float ping[THREADS], pong[THREADS];
        static __attribute__((noinline)) void bump(float *to, int t) { to[t] += 1; }
        KERNEL {
          _Pragma("nounroll") for (int step = 0; step < simt_opaque(4); step++) {
            bump(step & 1 ? ping : pong, t);
            (lane & 1 ? ping : pong)[t] *= 2;
          }
          out[t] = ping[t] + pong[t];
        }""",
    "arrays chosen by a sign or a bit": """
        static int low[THREADS], high[THREADS];
        KERNEL {
          const int centred = simt_opaque(t - THREADS / 2);
          (centred < 0 ? low : high)[t] += 1;
          (simt_opaque(t) & 4 ? low : high)[t] += 2;
          out[t] = low[t] + high[t];
        }""",
    "lanes with different arrays": """
        static int odd[THREADS], even[THREADS];
        KERNEL {
          int *mine = lane & 1 ? odd : even;
          mine[t] = t;
          sync();
          out[t] = odd[t] + even[t];
        }""",
    "library calls on neighbouring arrays": """
        #include <string.h>
        static char a[40], b[40], c[7];
        int main(void) {
          if (vx_core_id()) return 0;
          const int n = simt_opaque(40);
          memset(a, 1, n), memset(b, 2, n), memmove(a + 4, a, n - 4), memcpy(a, b, n), memcpy(b, a, n);
          return strlen(c) + memcmp(a, b, n);
        }""",
    "a line that much traffic has evicted": """
        int main(void) {
          out[vx_core_id()] = scratch[0];
          simt_barrier(0, 1);
          if (vx_core_id() == 0) scratch[0] = 1;
          for (int i = 1; i <= 40; i++) (void)scratch[i * 1024];
          simt_barrier(0, 1);
          return scratch[0] != 1;
        }""",
    "a poll that gives up": """
        KERNEL {
          clear_flags();
          if (warp == 0) tile[lane] = 1, simt_fence(), flags[0] = 1;
          if (warp != 1) return;
          for (int tries = simt_opaque(9999); tries; tries--)
            if (flags[0]) { out[t] = tile[lane]; break; }
        }""",
}


@pytest.mark.parametrize("name", HARMLESS)
def test_harmless_code_is_clean(check_c, name):
    check_c(HARMLESS[name], dumps={"out": "0xc0000000:i32:4"}).assert_ok()


def test_constructors_are_handed_to_other_clusters_by_a_flag(check_c):
    text = """
        static volatile int value;
        __attribute__((constructor)) static void construct(void) { value = 7; }
        int main(void) { return value != 7; }"""
    check_c(text, settings={"clusters": 2}).assert_ok()


def test_a_barrier_does_not_order_other_clusters(check_c):
    text = """int main(void) {
        if (vx_core_id() == 0) scratch[0] = 1;
        simt_barrier(0, 1);
        out[vx_core_id()] = scratch[0];
    }"""
    assert kinds(check_c(text).findings) == []
    assert kinds(check_c(text, settings={"clusters": 2}).findings) == ["race"]


def test_shadow_memory_is_bounded_and_checking_goes_on(check_c, monkeypatch):
    monkeypatch.setattr(serving, "SHADOW_BYTES", 1)
    run = check_c("""int main(void) {
        for (int i = 0; i < 2000; i++) scratch[(4 * i + vx_core_id()) * 64] = 1;
        out[0] = vx_core_id();
    }""")
    assert (kinds(run.findings), kinds(run.notes)) == (["race"], ["limit"])


def test_too_large_a_machine_is_refused():
    with pytest.raises(simt.SimtError, match="at most 1,024 warps"):
        check_assembly("nop", settings={"clusters": 8, "cores": 8, "warps": 32})


@pytest.mark.parametrize(
    "reader",
    [
        "out[t] = peek(flags);",
        "for (volatile int *p = flags; !peek(p) && p < flags + 1 + t; p++) {}",
        "while (!peek(flags)) {} out[t] = peek(flags + 1);",
    ],
)
def test_an_accessor_that_does_more_than_poll_keeps_its_race(check_c, reader):
    run = check_c(f"""
    __attribute__((noinline)) int peek(volatile int *flag) {{ return *flag; }}
    KERNEL {{
      clear_flags();
      if (warp == 0) flags[0] = 1, flags[1] = 1;
      if (warp == 1) {{ {reader} }}
    }}""")
    assert "race" in kinds(run.findings)


def test_with_no_lines_a_function_has_one_finding_of_a_kind(check_c, monkeypatch):
    text = """
    __attribute__((noinline)) int one(volatile int *p) { return p[0] + p[1] + p[2]; }
    __attribute__((noinline)) int other(volatile int *p) { return p[3] - p[4]; }
    KERNEL { out[t] = one((volatile int *)tile) + other((volatile int *)tile); }"""
    monkeypatch.setattr(Findings, "_find_lines", lambda self, pc: ())
    symbols = [finding["accesses"][0]["symbol"] for finding in check_c(text).findings]
    assert sorted(symbol.partition("+")[0] for symbol in symbols) == ["one", "other"]
