"""Variants of each defect, and their near misses, which the hardware gets right."""

import pytest

import simt
from simt.engine.host.sanitizer.serving import SanitizerHost
from simt.target.config import load_config
from simt.target.defects import DEFECTS, has_defect
from tests.engine.sanitizer.test_planted import PLANTED, marked_lines
from tests.helpers.programs import OUTPUT, assemble, both_modes, load, run_assembly

START = """lanes 255
csrr s0, 0xcc0; csrr s2, 0xcc2; li s3, OUTPUT; li s4, INPUT; li s5, SHARED; addi s6, s0, 1; slli s7, s0, 2
"""
SYNC = "fence; csrr t0, 0xcc0; barrier 0, 1\n"
PAUSE = "li t5, 40; 8: addi t5, t5, -1; bnez t5, 8b\n"


def on(core, code):
    return f"li t0, {core}; bne s2, t0, 9f\n{code}\n9:\n"


def found(body, sanitize=False, timed=False, **settings):
    settings = {"cores": 2, **{f"defects.{name}": value for name, value in settings.items()}}
    machine, _ = load(assemble(START + body), config="virgo-flash-ideal", settings=settings, timed=timed)
    if sanitize:
        machine.attach(SanitizerHost)
    outcome = machine.finish()
    assert outcome.status == "ok", outcome.message
    return {finding["kind"] for finding in outcome.findings}


def reread(write, read="lw a0, 0(s4)"):
    return on(0, "lw a0, 0(s4)") + SYNC + on(1, write) + SYNC + on(0, read)


def sweep(lines):
    """Other lines of the set of INPUT, eight at a time."""
    return f"""slli t1, s6, 9; add t1, t1, s4; li t2, {lines // 8}; li t3, 4096
    7: lw a1, 0(t1); add t1, t1, t3; addi t2, t2, -1; bnez t2, 7b; fence\n"""


def poll(loop):
    return on(1, PAUSE * 3 + "sw s6, 0(s4)") + on(0, f"6: lw a0, 0(s4)\n{loop}\nbeqz a0, 6b")


ALWAYS_FOUND = {
    "a changed word": (reread("sw s6, 0(s4)"), "stale"),
    "a neighbour that came with the line": (reread("sw s6, 28(s4)", "lw a0, 28(s4)"), "stale"),
    "the last lane's word": (reread("sw s6, 28(s4)", "add t1, s4, s7; lw a0, 0(t1)"), "stale"),
    "a change, and the same value again": (reread("sw s6, 0(s4); sw s6, 0(s4)"), "stale"),
    "a few other lines between": (reread("sw s6, 0(s4)", sweep(8) + "lw a0, 0(s4)"), "stale"),
    "the same value": (reread("sw zero, 0(s4)"), None),
    "a change that is undone": (reread("sw s6, 0(s4); sw zero, 0(s4)"), None),
    "another word of the line": (reread("sw s6, 4(s4)"), None),
    "another byte of the word": (reread("sb s6, 1(s4)", "lb a0, 0(s4)"), None),
    "the next line": (reread("sw s6, 32(s4)", "lw a0, 32(s4)"), None),
    "the reader's own later store": (reread("sw s6, 0(s4)", "sw s5, 0(s4); lw a0, 0(s4)"), None),
    "an evicted line": (reread("sw s6, 0(s4)", sweep(256) + "lw a0, 0(s4)"), None),
    "a polled flag": (poll(""), "stale"),
    "a flag polled beside another set": (poll("lw a1, 32(s4)"), "stale"),
    "a flag that its loop evicts": (poll("slli t1, s6, 9; add t1, t1, s4; lw a1, 0(t1)"), None),
    "bytes": (on(0, "add t1, s3, s0; sb s6, 0(t1)"), "lost-bytes"),
    "halves, downwards": (on(0, "slli t1, s0, 1; sub t1, s3, t1; sh s6, 0(t1)"), "lost-bytes"),
    "bytes that memory has": (on(0, "add t1, s3, s0; sb zero, 0(t1)"), None),
    "a byte of each word": (on(0, "add t1, s3, s7; sb s6, 1(t1)"), None),
    "one byte from several lanes": (on(0, "andi t1, s0, 4; add t1, t1, s3; sb s6, 0(t1)"), None),
    "shared bytes": (on(0, "add t1, s5, s0; sb s6, 0(t1)"), None),
}


@both_modes
@pytest.mark.parametrize("sanitize", [False, True], ids=["plain", "sanitized"])
@pytest.mark.parametrize("name", ALWAYS_FOUND)
def test_stale_lines_and_lost_bytes_count_where_a_value_would_differ(name, sanitize, timed):
    body, kind = ALWAYS_FOUND[name]
    assert found(body, sanitize, timed) == {kind} - {None}


def twice(body):
    """The first trip fills the instruction cache. The second has other addresses."""
    step = "li t0, 0x400400; add s4, s4, t0; addi s5, s5, 1024"
    return f"li s11, 2; 5:\n{SYNC}{body}\n{PAUSE}{step}; addi s11, s11, -1; bnez s11, 5b"


def hand_over(giver, taker):
    """Core 1 does `taker` straight after the barrier at which core 0 arrives from `giver`."""
    return on(0, f"{giver}\nbarrier 0, 1") + on(1, f"barrier 0, 1\n{taker}")


def conflicts(order, value="s6", taker="lw a0, 992(a2)", afterwards=""):
    """The lanes of each store meet in a sub-bank."""
    stores = "".join(f"sw {value}, {32 * word}(a2)\n" for word in range(32))
    zeros = "slli a2, s0, 11; add a2, a2, s5\n" + on(0, stores.replace(value, "zero"))
    return twice(zeros + SYNC + hand_over(f"{stores}{order}", taker) + on(0, afterwards))


def backlog(cure="", value="s6", taker="lw a0, 0(a7)", before=""):
    """All lines fall in one bank of the L1 and one set of the L2."""
    places = "li t0, 0x10000; mul t0, t0, s0; add t1, t0, s4\n"
    places += "".join(f"li t0, {0x80000 * k}; add a{k}, t1, t0\n" for k in range(8))
    stores = "".join(f"sw {value}, 0(a{k})\n" for k in range(8))
    return twice(before + places + hand_over(f"{stores}fence; csrr t0, 0xcc0; {cure}", taker))


def command(funct, rs1, high, low):
    """Sets the arguments for Gemmini. `SEND` then sends the command."""
    halves = f"sw {rs1}, 16(s8); li t0, {0x3F800000 * (funct == 0)}; sw t0, 20(s8)"
    halves += f"; li t0, {low}; sw t0, 24(s8); li t0, {high}; sw t0, 28(s8)"
    return f"li s8, SHARED + 0x43000; {halves}; li s9, {funct << 25 | 0x20B07B}\n"


SEND = "sw s9, 0(s8)\n"


def dma_after_backlog(cure="", offset=0):
    """The DMA loads one element of the last line that was stored."""
    configure = on(0, "li t1, 8 << 16 | 1\n" + command(0, "t1", 0, 32) + SEND)
    prepare = f"li t1, {0x80000 * 7 + offset}; add t1, t1, s4\n" + command(2, "t1", 1 << 16 | 1, 0)
    wait = "4: lw t0, 32(s8); bnez t0, 4b\n"
    return configure + backlog(f"{cure}\n{SEND}{wait}", taker="", before=on(0, prepare))


def behind_miss(between="", read="lw a1, 4(a2)", shift=8):
    start = f"slli a2, s0, {shift}; add a2, a2, s4\n"
    return twice(on(0, f"{start}lw a0, 0(a2); {between}; sw s6, 4(a2); fence; {PAUSE}{read}"))


TIMED = {
    "fence, then bar": (conflicts("fence"), "fence-then-bar"),
    "a write past late stores": (conflicts("fence", taker="sw s5, 992(a2)"), "fence-then-bar"),
    "a CSR between them": (conflicts("fence; csrr t0, 0xcc0"), None),
    "a load's value between them": (conflicts("fence; lw a1, 0(a2); add a1, a1, a1"), None),
    "a reader in the same core": (conflicts("fence", taker="", afterwards="lw a0, 992(a2)"), None),
    "late stores of the same value": (conflicts("fence", value="x0"), None),
    "a read past a backlog": (backlog(), "store-in-flight"),
    "a write past a backlog": (backlog(taker="sw s5, 0(a7)"), "store-in-flight"),
    "a miss in that bank": (backlog("lw t1, 0(a7); csrr t0, 0xcc0"), None),
    "a backlog of the same values": (backlog(value="zero"), None),
    "another word of those lines": (backlog(taker="lw a0, 4(a7)"), None),
    "the DMA past a backlog": (dma_after_backlog(), "store-in-flight"),
    "the DMA after a miss": (dma_after_backlog("lw t1, 0(a7); csrr t0, 0xcc0"), None),
    "the DMA at another word": (dma_after_backlog(offset=4), None),
    "a store behind a miss": (behind_miss(), "store-behind-miss"),
    "a fence before that store": (behind_miss("fence"), None),
    "a use before that store": (behind_miss("add a0, a0, a0"), None),
    "no read of that store": (behind_miss(read="lw a1, 8(a2)"), None),
    "one fetch in each bank": (behind_miss(shift=5), None),
}


@pytest.mark.parametrize(("sanitize", "timed"), [(False, True), (True, False), (True, True)])
@pytest.mark.parametrize("name", TIMED)
def test_a_timed_case_is_found_by_its_timing_and_by_the_sanitizer(name, sanitize, timed):
    body, kind = TIMED[name]
    assert found(body, sanitize, timed) == {kind} - {None}


@pytest.mark.parametrize(
    "cure", ["lw t1, 32(s4); csrr t0, 0xcc0", "lw t1, 0(a7)"], ids=["another bank", "no wait"]
)
def test_half_a_cure_does_not_satisfy_the_sanitizer(cure):
    assert found(backlog(cure), sanitize=True) == {"store-in-flight"}


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("stale_line", ALWAYS_FOUND["a changed word"][0]),
        ("stale_line", ALWAYS_FOUND["a polled flag"][0]),
        ("lost_bytes", ALWAYS_FOUND["bytes"][0]),
        ("fence_then_bar", conflicts("fence")),
        ("store_in_flight", backlog()),
        ("store_behind_miss", behind_miss()),
    ],
    ids=lambda value: value[:17].strip(),
)
def test_a_mended_defect_is_not_reported(name, body):
    assert found(body, sanitize=True, timed=True, **{name: False}) == set()


@pytest.mark.parametrize(("order", "kinds"), [("fence", ["fence-then-bar"]), ("fence; csrr t0, 0xcc0", [])])
def test_a_wgmma_can_pass_late_stores(order, kinds):
    body = conflicts(order, taker=".insn r 0x7b, 0, 0, x0, s8, s8; .insn r 0x7b, 1, 0, x0, x0, x0")
    body = body.replace("5:", "5: li s8, 7 * 2048 + 512; add s8, s8, s5;", 1)
    result = run_assembly(START + body, config="virgo-hopper", settings={"cores": 2}, timed=True)
    assert sorted({finding["kind"] for finding in result.outcome.findings}) == kinds


def test_a_stale_list_of_exit_hooks_in_vortexs_runtime_is_a_note():
    labels = "".join(
        f".globl {name}; {name}: nop\n" for name in ("main", "exit", "init_regs", "__libc_init_array")
    )
    hooks = ".globl __call_exitprocs; .type __call_exitprocs, @function; __call_exitprocs:\n"
    body = labels + hooks + START + reread("sw s6, 0(s4)") + ".size __call_exitprocs, . - __call_exitprocs"
    outcome = run_assembly(body, settings={"cores": 2}).outcome
    assert (outcome.findings, [note["kind"] for note in outcome.notes]) == ([], ["start-up-race"])


def test_the_watch_changes_no_cycle():
    off = {f"defects.{name}": False for name in DEFECTS}
    body = START + backlog() + "\n" + behind_miss()
    watched, unwatched = (run_assembly(body, settings={"cores": 2, **more}, timed=True) for more in ({}, off))
    assert watched.outcome.findings != [] == unwatched.outcome.findings
    assert watched.outcome.cycles == unwatched.outcome.cycles


@pytest.mark.parametrize(("config", "winners"), [("virgo-flash", [3, 7]), ("vortex", [4, 8])])
def test_the_winner_among_lanes_in_shared_memory(config, winners):
    body = """andi t1, s0, 4; slli t1, t1, 2; add t1, t1, s5; sw s6, 12(t1); fence
    lw a0, 12(s5); lw a1, 28(s5); sw a0, 0(s3); sw a1, 4(s3)"""
    assert run_assembly(START + body, config=config).words(OUTPUT, 2).tolist() == winners


def test_a_finding_names_the_lines_with_no_option():
    kernel = PLANTED / "stale_line.c"
    run = simt.run(kernel, defines={"BUG": 1}, functional=True)
    (finding,) = run.findings
    assert {("stale", kernel.name, each["line"]) for each in finding["accesses"]} == marked_lines(kernel)
    assert (run.status, run.exit_status) == ("ok", 1)


def test_a_machine_has_only_the_defects_of_its_parts():
    def defects(*arguments):
        return {name for name in DEFECTS if has_defect(load_config(*arguments), name)}

    common = {"stale_line", "lost_bytes"}
    virgo = common | {"fence_then_bar", "store_in_flight", "store_behind_miss", "product_before_loads"}
    assert defects("virgo-flash") == virgo
    assert defects("muon") == set(DEFECTS) - virgo | common
    assert defects("vortex") == set()
    assert defects("virgo-flash", {"gemmini.units": 0}) == virgo - {"product_before_loads"}
    (note,) = load_config("vortex", {"defects.lost_bytes": True}).notes
    assert "a coalescer" in note["message"]
