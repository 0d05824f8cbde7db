"""What Muon's own assembler accepts besides the rows and aliases of `isa/`."""

_SWAPPED = {"bgt": "blt", "ble": "bge", "bgtu": "bltu", "bleu": "bgeu"}
_ACCESSES = ("lb", "lh", "lw", "lbu", "lhu", "sb", "sh", "sw")

# Other mnemonics to try, if the operands do not fit the one that was written.
OTHER_MNEMONICS = {
    **{name: f"{name}.global" for name in _ACCESSES},
    **{name: f"{name}i" for name in ("add", "slt", "xor", "or", "and", "sll", "srl", "sra")},
    **{name: f"{name}i" for name in ("csrrw", "csrrs", "csrrc")},
    "sltu": "sltiu",
    "la": "li",
    "lla": "li",
    "tail": "j",
    "nu.invoke.ri.pw.sync": "vx_bar",
}

# Further syntax for a row, with operands that the core ignores.
OTHER_SYNTAX = {"vx_split": "rd, rs1", "vx_split_n": "rd, rs1", "vx_join": "rs1", "fcvt.s.h": "rd, rs1, rm"}

# By the layout's operands, or else its fields.
INSN_SYNTAX = {
    "r": ("opcode, funct3, funct7, rd, rs1, rs2", "opcode, funct3, fmt, rd, rs1, rs2, rs3"),
    "r4": ("opcode, funct3, fmt, rd, rs1, rs2, rs3",),
    "i": ("opcode, funct3, rd, rs1, imm", "opcode, funct3, rd, offset(rs1)"),
    "s": ("opcode, funct3, rs2, store_offset(rs1)",),
}

_TRAP = "csrrw zero, 0xc00, zero"  # the usual word of ebreak would be `tohost zero`, which is a pass

# By mnemonic and count of operands.
PSEUDO_INSTRUCTIONS = {
    ("not", 2): "xori {0}, {1}, -1",
    ("neg", 2): "sub {0}, zero, {1}",
    ("zext.b", 2): "andi {0}, {1}, 0xff",
    ("zext.h", 2): "andi {0}, {1}, 0xffff",
    ("seqz", 2): "sltiu {0}, {1}, 1",
    ("snez", 2): "sltu {0}, zero, {1}",
    ("sltz", 2): "slt {0}, {1}, zero",
    ("sgtz", 2): "slt {0}, zero, {1}",
    ("sgt", 3): "slt {0}, {2}, {1}",
    ("sgtu", 3): "sltu {0}, {2}, {1}",
    ("bltz", 2): "blt {0}, zero, {1}",
    ("bgez", 2): "bge {0}, zero, {1}",
    ("bgtz", 2): "blt zero, {0}, {1}",
    ("blez", 2): "bge zero, {0}, {1}",
    **{(name, 3): real + " {1}, {0}, {2}" for name, real in _SWAPPED.items()},
    ("jal", 1): "jal ra, {0}",
    ("call", 1): "jal ra, {0}",
    ("call", 2): "jal {0}, {1}",
    ("jalr", 1): "jalr ra, {0}",
    ("jalr", 3): "jalr {0}, {2}({1})",
    ("jr", 1): "jalr zero, {0}",
    **{(f"csr{kind}", 2): f"csrr{kind} zero, {{0}}, {{1}}" for kind in ("w", "s", "c", "wi", "si", "ci")},
    ("rdcycle", 1): "csrr {0}, 0xc00",
    ("frcsr", 1): "csrr {0}, fcsr",
    ("frrm", 1): "csrr {0}, frm",
    ("frflags", 1): "csrr {0}, fflags",
    ("fscsr", 1): "csrw fcsr, {0}",
    ("fsrm", 1): "csrw frm, {0}",
    ("fsflags", 1): "csrw fflags, {0}",
    **{
        (f"{name}.{kind}", 2): f"{real}.{kind} {{0}}, {{1}}, {{1}}"
        for name, real in {"fmv": "fsgnj", "fneg": "fsgnjn", "fabs": "fsgnjx"}.items()
        for kind in "sh"
    },
    **{
        (f"{name}.{kind}", 3): f"{real}.{kind} {{0}}, {{2}}, {{1}}"
        for name, real in {"fgt": "flt", "fge": "fle"}.items()
        for kind in "sh"
    },
    ("fence", 2): "fence",
    ("unimp", 0): _TRAP,
    ("ebreak", 0): _TRAP,
}

CSR_NAMES = {
    "tid": "lane_id",
    "wid": "warp_id",
    "cid": "core_id",
    "gid": "warp_mask",
    "tmask": "lane_mask",
    "nt": "num_lanes",
    "nw": "num_warps",
    "nc": "num_cores",
}
