"""Small kernels whose every store can be worked out by hand."""

import simt

WARPS, LANES = 4, 8
THREADS = WARPS * LANES
TABLE = "0xff000000:u32:4x8"

# In round r, thread t stores 100 r + t, and then spoils it at once. Higher warps dawdle before each store,
# so there is no moment at which the table holds a whole round.
ROUNDS = """
    li t0, 4
    la t1, worker
    wspawn t0, t1
worker:
    li t0, -1
    tmc t0
    csrr s0, mhartid
    csrr s3, 0xcc1
    slli s1, s0, 2
    li t0, 0xff000000
    add s1, s1, t0
    li s2, 0
fill_start_0:
    slli t0, s3, 4
1:  addi t0, t0, -1
    bgez t0, 1b
    li t0, 100
    mul t0, t0, s2
    add t0, t0, s0
#ifdef WRONG_ROUND
    addi t1, s2, -WRONG_ROUND
    seqz t1, t1
    add t0, t0, t1
#endif
filling:
    sw t0, 0(s1)
fill_end_1:
spoil_start_2:
    li t0, -1
spoiling:
    sw t0, 0(s1)
spoil_end_3:
    addi s2, s2, 1
    li t0, ROUNDS
    blt s2, t0, fill_start_0
"""


def write_assembly(folder, body):
    source = folder / "kernel.S"
    source.write_text(f"#include <simt/encoding.h>\n.globl _start\n_start:\n{body}\ntmc zero\n")
    return source


def run_assembly(folder, body, *, settings=None, **options):
    return simt.run(write_assembly(folder, body), settings={"cores": 1, **(settings or {})}, **options)


def run_rounds(folder, *, rounds=3, defines=None, **options):
    return run_assembly(folder, ROUNDS, defines={"ROUNDS": rounds, **(defines or {})}, **options)


def line_of(source, text):
    (number,) = (n for n, line in enumerate(source.read_text().splitlines(), 1) if text in line)
    return number
