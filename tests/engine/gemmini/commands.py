"""Encodes Gemmini commands, and plays a list of them on the engine."""

import numpy as np

from tests.helpers.programs import SHARED, run_assembly

SCRIPT = 0x9000_0000
SEEN = 0x9100_0000
ACC, ADD, RAW, NOWHERE = 1 << 31, 1 << 30, 1 << 29, 0xFFFFFFFF
MVIN = (2, 1, 14)
LOAD_A, LOAD_B, LOAD_D, COMPUTE, STORE, TO_SCRATCHPAD = 8, 16, 32, 64, 128, 512
WAIT, CLOCK = ("wait",), ("clock",)
_KINDS = {"command": 1, "word": 2, "wait": 3, "clock": 4, "peek": 5}

# A step is its kind, an address, a word, rs1 and rs2. `clock` and `peek` append a word to those at SEEN.
_PLAYER = f"""
    li s0, {SCRIPT} - 32
    li s1, {SEEN}
next:
    addi s0, s0, 32
    lw a0, 0(s0); lw a1, 4(s0); lw a2, 8(s0); lw a3, 12(s0); lw a4, 16(s0); lw a5, 20(s0); lw a6, 24(s0)
    addi a0, a0, -1; bnez a0, 2f
    sw a3, 0x10(a1); sw a4, 0x14(a1); sw a5, 0x18(a1); sw a6, 0x1c(a1)
by_register: sw a2, 0(a1); j next
2:  addi a0, a0, -1; bnez a0, 3f
by_csr: csrw 0xacc, a2; j next
3:  addi a0, a0, -1; bnez a0, 4f
1:  lw t0, 0x20(a1); bnez t0, 1b; j next
4:  addi a0, a0, -1; bnez a0, 5f
    csrr t0, mcycle; j 6f
5:  addi a0, a0, -1; bnez a0, 7f
    lw t0, 0(a1)
6:  sw t0, 0(s1); addi s1, s1, 4; j next
7:
"""


def command(funct, rs1, rs2):
    return "command", funct, int(rs1), int(rs2)


def word(value):
    return "word", value


def peek(address):
    return "peek", address


def block(local, rows, columns):
    return rows << 48 | columns << 32 | local


def bits(value, dtype):
    return int(np.array(value, dtype).view(f"u{np.dtype(dtype).itemsize}"))


def config_ex(a_step=1, c_step=1, transpose=0):
    """`transpose` is 1 for A and 2 for B."""
    return command(0, a_step << 16 | transpose << 8, c_step << 48)


def config_ld(state, stride, scale_bits, block_step, shrunk=False):
    return command(0, scale_bits << 32 | block_step << 16 | state << 3 | shrunk << 2 | 1, stride)


def config_st(stride, scale=1.0, relu=False):
    return command(0, relu << 2 | 2, bits(scale, np.float32) << 32 | stride)


def bounds(dim, m, n, k):
    padding = sum(-size % dim << 16 * axis for axis, size in enumerate((m, n, k)))
    return command(9, padding, sum(-(-size // dim) << 16 * axis for axis, size in enumerate((m, n, k))))


def loop(stages, rs1=0, c_row=0):
    return command(8, rs1, c_row << 32 | stages ^ 0xF8)


def registers(size_kib, unit=0):
    return SHARED + 1024 * size_kib + 0x3000 + 0x100 * unit


def play(steps, *, settings=None, unit=0, loads=None, **options):
    """Run the steps in one thread of a `radiance` core."""
    base = registers((settings or {}).get("smem.size_kib", 64), unit)
    script = np.zeros((len(steps) + 1, 8), np.uint32)
    for row, (kind, *values) in zip(script, steps, strict=False):
        row[:2] = _KINDS[kind], values[0] if kind == "peek" else base
        if kind == "word":
            row[2] = values[0] | unit << 5
        elif kind == "command":
            row[2] = values[0] << 25 | 0x20B07B
            row[3:7] = np.array(values[1:], np.uint64).view(np.uint32)
    return run_assembly(_PLAYER, settings=settings, loads={SCRIPT: script, **(loads or {})}, **options)
