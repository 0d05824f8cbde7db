"""A program that meets each of Muon's defects, its repaired twin, and near misses."""

from typing import NamedTuple

import pytest

import simt
from simt.engine.host.sanitizer.serving import SanitizerHost
from tests.helpers.muon_programs import CODE, assemble, elf
from tests.helpers.programs import load

START = "csrr s0, lane_id; csrr s2, core_id; li s3, 0x30001000; slli s4, s0, 2; add s5, s3, s4; li s6, 7\n"
MEET = "barrier 0, 2\n"
TWO_WARPS = f"beqz s2, go; vx_tmc zero; go: spawn 2, both; both: {START} csrr s1, warp_id\n"
EVERY_WAY = [(timed, sanitize) for timed in (False, True) for sanitize in (False, True)]


def cores(first, second=""):
    return f"bnez s2, other\n{first}\nvx_tmc zero\nother:\n{second}\n"


def warps(first, second, after=""):
    return f"{TWO_WARPS} bnez s1, other\n{first}\nj after\nother: {second}\nafter: {after}\n"


def twice(code):
    """The second trip finds its code in the cache."""
    return f"li s9, 2; again: addi s9, s9, -1\n{code}\nbnez s9, again\n"


def loop(trips, code=""):
    return f"li s8, {trips}; trip{trips}: {code}; addi s8, s8, -1; bnez s8, trip{trips}\n"


def finish(body, timed=False, sanitize=False, **defects):
    settings = {"cores": 2, **{f"defects.{name}": value for name, value in defects.items()}}
    machine, _ = load(assemble(START + body), config="muon-ideal", settings=settings, timed=timed)
    if sanitize:
        machine.attach(SanitizerHost)
    outcome = machine.finish()
    assert outcome.status == "ok", outcome.message
    return outcome


def found(*arguments, **options):
    return {finding["kind"] for finding in finish(*arguments, **options).findings}


class Probe(NamedTuple):
    key: str
    kind: str
    needs_timing: bool
    text: str
    wrong: str  # what stands for @ in the probe
    right: str  # and in its twin

    def body(self, part):
        return self.text.replace("@", part)


STORE, READ = "sw.global s6, 0(s3)", "lw.global a0, 0(s3)"
MANY_LINES = "mv a1, s3;" + loop(16, "sw.global s6, 0(a1); addi a1, a1, 64; @")
CONFLICT = """slli a3, s0, 6; sltu t0, zero, s0; slli t0, t0, 3; add a3, a3, t0
sw.shared zero, 1024(a3); fence.s
"""
FLOAT = "li a0, 0x41200000; li a1, 0x41100000;"
PROBES = {
    "stale_line": Probe(
        "stale_line",
        "stale",
        False,
        cores(f"{MEET} {STORE}; fence; {MEET}", f"{READ}; li t0, 2; vx_bar a0, t0; {MEET} @; {READ}; fence"),
        "fence.s",
        "fence",
    ),
    "unflushed_store": Probe(
        "stale_line",
        "stale",
        False,
        cores(f"{STORE}; @; {MEET} {MEET} fence", f"{MEET} {READ}; fence; {MEET}"),
        "fence.s",
        "fence",
    ),
    "false_sharing": Probe(
        "false_sharing",
        "false-sharing",
        False,
        f"slli a1, s2, @; add a1, a1, s3; sw.global s6, 0(a1); {MEET} fence",
        "2",
        "6",
    ),
    "barrier_overtakes": Probe(
        "barrier_overtakes",
        "barrier-overtakes",
        True,
        TWO_WARPS
        + "li a1, 3;"
        + twice(
            f"bnez s1, other; addi a0, s9, 21; divu a2, a0, a1; add a4, a2, s9; sw.shared a4, 0(zero)\n"
            f"@; {MEET} j after; other: {MEET} lw.shared a3, 0(zero); after: fence.s; {MEET}"
        ),
        "nop",
        "fence.s",
    ),
    "shared_order": Probe(
        "lane_order",
        "lane-order",
        True,
        cores(
            CONFLICT
            + "xori a2, s4, 12;"
            + twice(
                "sw.shared zero, 0(s4); fence.s; lw.shared a4, 1024(a3);"
                "sw.shared s6, 0(s4); @; lw.shared a5, 0(a2); fence.s"
            )
        ),
        "",
        "fence.s",
    ),
    "unwritten_source": Probe(
        "unwritten_register",
        "unwritten-register",
        False,
        cores("@; addi a0, a0, 1; sw.global a0, 0(s5); fence"),
        "nop",
        "li a0, 0",
    ),
    "unwritten_lanes": Probe(
        "unwritten_register",
        "unwritten-register",
        False,
        cores("lanes @; li a0, 1; lanes 2; mv a1, a0; beqz a1, end; end: nop"),
        "1",
        "3",
    ),
    "subword_store": Probe(
        "lost_bytes",
        "lost-bytes",
        False,
        cores("slli a1, s0, @; add a1, a1, s3; sh.global s6, 0(a1); fence"),
        "1",
        "2",
    ),
    "flush_many": Probe(
        "fence_skips_lines",
        "fence-skips-lines",
        True,
        cores(
            f"{MANY_LINES} fence; {MEET} {MEET}",
            f"slli a1, s0, 6; add a1, a1, s3; {MEET} lw.global a0, 0(a1); fence; {MEET}",
        ),
        "nop",
        "fence",
    ),
    "load_during_fence": Probe(
        "access_during_fence",
        "access-during-fence",
        True,
        warps(f"{MEET} {loop(40)} @; fence", f"{MEET} {loop(41, READ + '; add s8, s8, a0')} @"),
        "nop",
        MEET,
    ),
    "fetch_during_fence_i": Probe(
        "fetch_during_fence_i",
        "fetch-during-fence-i",
        True,
        warps(f"{MEET} @; fence.i", MEET + loop(100)),
        "nop",
        "wait: csrr t0, 0xcc3; li t1, 1; bne t0, t1, wait",
    ),
    "exit_store": Probe(
        "store_at_exit", "store-at-exit", True, cores(f"{STORE}; sw.global s6, 64(s3); @"), "", "fence"
    ),
    "two_fences": Probe(
        "two_fences", "two-fences", True, warps(f"{MEET} fence", f"{MEET} @"), "fence", "nop"
    ),
    "widen": Probe(
        "widening",
        "widening",
        False,
        "slli a0, s0, 4; addi a0, a0, 0x4100; @",
        "fcvt.s.h a1, a0",
        "slli a1, a0, 16",
    ),
    "widen_to_integer": Probe(
        "widening",
        "widening",
        False,
        "li a0, 0x4100; @",
        "fcvt.w.h a1, a0, rtz",
        "slli a1, a0, 16; fcvt.w.s a1, a1, rtz",
    ),
    "float_status": Probe(
        "divider_rounding",
        "divider-rounding",
        False,
        FLOAT + "li t0, 1; csrw frm, t0; fdiv.s a2, a0, a1, @",
        "7",
        "rtz",
    ),
    "rounding_up": Probe(
        "divider_rounding", "divider-rounding", False, FLOAT + "fdiv.s a2, a0, a1, @", "rup", "rne"
    ),
    "arithmetic": Probe(
        "exp_overflow", "exp-overflow", False, "li a0, @; fexp.h a1, a0, rne", "0xf14a", "0xff80"
    ),
    "negated_exponential": Probe(
        "exp_overflow", "exp-overflow", False, "li a0, @; fnexp.h a1, a0, rne", "0x4381", "0x4380"
    ),
}
RACES = ("unflushed_store", "barrier_overtakes")


@pytest.mark.parametrize(("timed", "sanitize"), EVERY_WAY)
@pytest.mark.parametrize("name", PROBES)
def test_a_probe_has_its_finding_and_its_twin_is_clean(name, timed, sanitize):
    probe = PROBES[name]
    is_seen = timed or sanitize or not probe.needs_timing
    kinds = {"race" if sanitize and name in RACES else probe.kind} if is_seen else set()
    assert found(probe.body(probe.wrong), timed, sanitize) == kinds
    assert found(probe.body(probe.right), timed, sanitize) == set()


@pytest.mark.parametrize("name", PROBES)
def test_a_mended_machine_has_no_finding_and_the_same_cycles(name):
    probe = PROBES[name]
    body = probe.body(probe.wrong)
    mended = finish(body, True, **{probe.key: False})
    assert mended.findings == []
    assert mended.cycles == finish(body, True, True).cycles or name == "flush_many"
    assert name == "unflushed_store" or found(body, sanitize=True, **{probe.key: False}) == set()


def poll(publish, trip):
    writer = f"{loop(20)} sw.global s6, 64(s3); fence; {STORE}; {publish}; {MEET} fence"
    return cores(writer, f"wait: {trip}; {READ}; beqz a0, wait; lw.global a1, 64(s3); fence; {MEET}")


def handover(write, read):
    return cores(f"{READ}; li t0, 2; vx_bar a0, t0; {MEET} {read}; fence", f"{MEET} {write}; fence; {MEET}")


VARIANTS = {
    "a poll that fences": (poll("fence", "fence"), set()),
    "a poll that never fences": (poll("fence", "nop"), {"stale"}),
    "a flag that is never let out": (poll("nop", "fence"), {"stale"}),
    "a stale line whose word is the same": (handover("sw.global s6, 4(s3)", READ), set()),
    "a stale line that a load has pushed out": (handover(STORE, f"lw.global a1, 4096(s3); {READ}"), set()),
    "a store into a stale line": (handover(STORE, "sw.global s6, 4(s3)"), {"false-sharing"}),
    "turns at one line": (handover(STORE, "fence; sw.global s6, 4(s3)"), set()),
    "the same stores by both cores": ("sw.global s6, 0(s5); fence", set()),
    "a register that is never written": (cores("sw.global a7, 0(s5); fence"), set()),
    "junk that is cleared": (cores("addi a0, a0, 1; and a0, a0, zero; sw.global a0, 0(s5); fence"), set()),
    "junk that is saved": (cores("mv sp, s5; addi a0, a0, 1; sw.global a0, 0(sp); fence"), set()),
    "widening in lane 0 alone": ("lanes 1; li a0, 0x4100; fcvt.s.h a1, a0", set()),
    "an exact quotient": (FLOAT + "fdiv.s a2, a0, a0, rup", set()),
    "lanes with no bank conflict": (
        cores("xori a2, s4, 12; sw.shared s6, 0(s4); lw.shared a5, 0(a2)"),
        set(),
    ),
    "a store that a load has followed": (cores(f"{STORE}; {READ}; beqz a0, end; end: nop"), set()),
}


@pytest.mark.parametrize(("timed", "sanitize"), EVERY_WAY)
@pytest.mark.parametrize("name", VARIANTS)
def test_only_what_the_hardware_gets_wrong_is_a_finding(name, timed, sanitize):
    body, kinds = VARIANTS[name]
    assert found(body, timed, sanitize) == kinds


@pytest.mark.parametrize(
    ("wait", "kinds"),
    [
        ("nop", {"race"}),
        ("fence.s", {"race"}),
        (f"{READ}; add a1, a0, a0", {"race"}),
        (f"{READ}; beqz a0, end; end: nop", set()),
        (f"{READ}; li a0, 0", set()),
        ("fence", set()),
    ],
)
def test_what_hands_a_global_store_to_a_warp_of_the_same_core(wait, kinds):
    body = warps(f"{STORE}; {wait}; {MEET} {MEET} fence", f"{MEET} {READ}; {MEET}")
    assert found(body, sanitize=True) == kinds


@pytest.mark.parametrize("timed", [False, True])
def test_cores_that_race_on_a_word_each_read_their_own_store(timed):
    body = f"addi a1, s2, 1; sw.global a1, 0(s3); {loop(20)} {READ}; sub a0, a0, a1; sw.global s6, 0(s3);"
    assert found(body + "mv t3, a0; tohost t3", timed, store_at_exit=False) == set()


@pytest.mark.parametrize(("between", "count"), [("", 2), ("csrr t0, lane_id; csrr t0, lane_id;", 0)])
def test_a_conversion_beside_an_addition_is_a_note(between, count):
    body = cores(FLOAT + twice(f"csrr t0, lane_id; fcvt.h.s a2, a0, rne; {between} fadd.s a3, a0, a0, rne"))
    outcome = finish(body, True)
    assert outcome.findings == []
    assert [(note["kind"], note["count"]) for note in outcome.notes] == [("convert-overlap", count)][:count]
    first = CODE + len(assemble(START + "bnez s2, 0;" + FLOAT + "nop; nop; nop").image) - 8
    assert all([each["pc"] for each in note["accesses"]] == [first, first + 8] for note in outcome.notes)


@pytest.mark.parametrize(
    ("part", "dump", "findings", "notes"),
    [
        ("nop", "0x30001000:u32:256", ["fence-skips-lines"], []),
        ("nop", "0x20000000:u32:256", [], []),
        ("nop", None, [], ["fence-skips-lines"]),
        ("fence", "0x30001000:u32:256", [], []),
    ],
)
def test_lines_that_the_last_flush_skips_matter_if_the_host_reads_them(tmp_path, part, dump, findings, notes):
    file = tmp_path / "kernel.elf"
    file.write_bytes(elf(START + cores(MANY_LINES.replace("@", part) + "fence")))
    run = simt.run(file, config="muon-ideal", dumps={"out": dump} if dump else {})
    assert [[each["kind"] for each in reports] for reports in (run.findings, run.notes)] == [findings, notes]


@pytest.mark.parametrize("dumps", [{}, {"other": "0x20000000:u32:1"}])
@pytest.mark.parametrize(("part", "findings"), [("nop", ["fence-skips-lines"]), ("fence", [])])
def test_a_debug_slot_is_an_output_though_nobody_names_it(tmp_path, dumps, part, findings):
    file = tmp_path / "kernel.elf"
    file.write_bytes(elf(START + cores("li s3, 0xd0000000;" + MANY_LINES.replace("@", part) + "fence")))
    run = simt.run(file, config="muon-ideal", dumps=dumps)
    assert "d0" in run.tiles
    assert ([finding["kind"] for finding in run.findings], run.notes) == (findings, [])


def test_an_output_is_lost_in_a_core_that_never_ends(tmp_path):
    file = tmp_path / "kernel.elf"
    file.write_bytes(elf(START + cores(f"{STORE}; here: j here", "tohost zero")))
    run = simt.run(file, config="muon", functional=True, dumps={"out": "0x30001000:u32:1"})
    assert [finding["kind"] for finding in run.findings] == ["store-at-exit"]
