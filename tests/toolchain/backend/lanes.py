"""Runs a C function in every lane of one warp, on either core, with no start-up code but this."""

import simt
from simt.target.config import load_config
from simt.target.target import target_for
from simt.toolchain import compile_file

CORES = ("vortex", "muon")
LANES = {"vortex": 8, "muon": 16}
PRELUDE = """\
typedef unsigned u32;
#define CSR(number) ({ u32 value; __asm__ volatile("csrr %0, " #number : "=r"(value)); value; })
#define MASK CSR(0xcc4)
#define APART __attribute__((noinline))
"""
_START = """
    .section .text._start, "ax"
    .globl _start
_start:
    li t0, -1
    .insn r 0x0b, 0, 0, x0, t0, x0
    csrr a0, 0xcc0
    slli t0, a0, 13
    li sp, 0x70000000
    sub sp, sp, t0
    li a1, 0xd0000000
    slli t0, a0, 10
    add a1, a1, t0
    call lane
    li gp, 0
#ifdef __SIMT_MUON
    fence
    tohost zero
#endif
    .insn r 0x0b, 0, 0, x0, x0, x0
"""


def build(folder, core, source, *, suffix=".c", warps=1, **options):
    """`source` defines `void lane(u32 lane, u32 *out)`. Its first line is line 1."""
    config = load_config(core, {"warps": warps, "lanes": LANES[core], "cores": 1})
    (file := folder / f"lane{suffix}").write_text(f"{PRELUDE}#line 1\n{source}")
    (start := folder / "start.S").write_text(_START)
    elf = folder / "lane.elf"
    elf.write_bytes(compile_file(file, target_for(config), sources=[start], reconverge=True, **options))
    return elf, config


def run(folder, core, source, **options):
    elf, config = build(folder, core, source, **options)
    dumps = {"out": f"0xd0000000:u32:{LANES[core]}x256"}
    return simt.run(elf, config=config, functional=True, strict=True, dumps=dumps, max_cycles=10**7)


def outputs(folder, core, source, count=1, **options):
    """The first `count` words that each lane wrote, from a run in which nothing went wrong."""
    result = run(folder, core, source, **options)
    assert result.status == "ok", result.message
    assert not [each for each in result.findings if "flush" not in each["message"]]
    return result.tiles["out"][:, :count].tolist()
