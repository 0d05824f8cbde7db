"""What can be wrong with a program's use of the MX unit."""

from simt.engine.state.gemmini_codes import Misuse
from simt.engine.state.mx import ACCUMULATOR_VALUES, SCALE_BUFFER_BYTES, TABLES

_SMALLER_C = f"use a C of at most {ACCUMULATOR_VALUES:,} elements"

# The subject is the command. These replace Gemmini's words.
MX_COMMAND_PROBLEMS = {
    Misuse.UNSUPPORTED_OPTION: (
        "uses an option that simt does not support on this unit",
        "use no bias, padding, transpose or activation, and give config_ex row steps of 1; C leaves the "
        "accumulator only for the scratchpad, by a loop with bit 9 of rs2",
    ),
    Misuse.UNDEFINED_OPCODE: ("is not defined", "use an opcode of generation 3"),
    Misuse.OUTSIDE_SCRATCHPAD: (
        "puts {role} in rows {first} to {last}, outside the scratchpad's {scratchpad_rows}",
        "a row is {row_bytes} bytes of shared memory: check the row, or use a smaller tile",
    ),
    Misuse.OUTSIDE_ACCUMULATOR: ("has a C that the accumulator cannot hold", _SMALLER_C),
}

# The sanitizer reports each of these as a race, with both places.
MX_RACES = frozenset({Misuse.MX_IN_USE, Misuse.MX_EARLY_PRODUCT, Misuse.MX_EARLY_STORE})

# What is wrong, and the cure.
MX_PROBLEMS = {
    Misuse.MX_FORMATS: (
        "a loop has a mix of formats that is not supported",
        "in config_ex give A and B one of fp8, fp6 and fp4, and the output that format or bf16",
    ),
    Misuse.MX_LARGE_TILE: ("the accumulator cannot hold a C of {first} x {last}", _SMALLER_C),
    Misuse.MX_MANY_SCALES: (
        f"an operand needs {{first:,}} scales, and a buffer holds {SCALE_BUFFER_BYTES:,}, so they repeat",
        "split the depth over several loops",
    ),
    Misuse.MX_FEW_TABLES: (
        f"a C of {{first}} x {{last}} needs more than the {TABLES} tables of a set",
        "raise the granularity in funct 26, or use a smaller tile",
    ),
    Misuse.MX_STORE_SHAPE: (
        "a store of {first} x {last} blocks is not supported in fp8",
        "store more than 4 blocks, with J a multiple of 4",
    ),
    Misuse.MX_HOST_ADDRESS: (
        "the DMA is given {address:#x}, which is not in the GPU's memory",
        "it takes the host's addresses: add 0x100000000 to a global address",
    ),
    Misuse.MX_BROKEN_PAIR: (
        "the write of scales to {first:#x} breaks a pair of words, where the RTL asserts",
        "let one lane write all scales, in ascending words from a multiple of 16",
    ),
    Misuse.MX_WINDOW: (
        "the requantizer's window cannot take this access",
        "set a small output format, and store 2 bytes from each of 16 lanes, in order from a multiple of 32",
    ),
    Misuse.MX_OUT_OF_STEP: (
        "a loop's I, J, K are {bounds} but funct 26 has {padding}, so this and later loops get wrong scales",
        "send funct 26 with the loop's bounds before it",
    ),
    Misuse.MX_MIXED_ROW: (
        "the scales for {first:#x} and {last:#x} are joined into one row",
        "let one lane at a time write an operand's scales, in whole rows of 16 bytes",
    ),
    Misuse.MX_IN_USE: (
        "{first:#x} is overwritten while a loop may still read those scales or tables",
        "wait for the unit first, or write the other scale buffer",
    ),
    Misuse.MX_WRONG_BANKS: (
        "an fp6 operand is in the wrong half of shared memory, so it reads as zeros",
        "keep A in the lower half and B in the upper",
    ),
    Misuse.MX_OVERFLOW: (
        "a number is out of range, and what the hardware then gives is not known",
        "keep sums of 16 products below 256 before their scales, and within bf16 after them",
    ),
    Misuse.MX_UNWRITTEN_SCALES: (
        "a product reads scales that were never written, or written while another format was set",
        "send config_ex and wait for the unit, then write whole rows of 16 scales to the buffers of funct 26",
    ),
    Misuse.MX_UNWRITTEN_TABLES: (
        "fp6 reads a set of tables that has never taken effect",
        "write each set up to its last word, at offset 0x2fc",
    ),
    Misuse.MX_UNWRITTEN_SUMS: (
        "a product adds to sums that no loop has written, and the accumulator has no value after reset",
        "let the first loop overwrite: clear bit 0 of its rs1",
    ),
    Misuse.MX_EARLY_PRODUCT: (
        "a product does not wait for an earlier loop's loads of its operands",
        "wait until the unit is idle between the two loops",
    ),
    Misuse.MX_EARLY_STORE: (
        "a store does not wait for an earlier loop's products, so the hardware would store unfinished sums",
        "wait until the unit is idle between the two loops, or let one loop do both",
    ),
    Misuse.MX_MANY_LANES: (
        "{first} lanes send one loop or word of scales, which the hardware takes once from each",
        "let one lane drive the unit",
    ),
    Misuse.MX_UNFLUSHED: (
        "the DMA reads {first:#010x} while a write to it is still in a core's L0",
        "let the writing core fence, and meet it at a barrier, before the command",
    ),
}
