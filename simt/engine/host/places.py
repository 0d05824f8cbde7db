"""Names places in a running program."""

from pathlib import PurePath

from boltons.strutils import format_int_list

from simt.program import Program


def describe_pc(program: Program, pc: int) -> str:
    """Such as `PC 0x80000120 in main+0x10 (kernel.cpp:12)`."""
    symbol = program.symbol_at(pc)
    source = program.own_source_at(pc) if symbol else None  # the lines of discarded code lie at 0
    return (
        f"PC {pc:#010x}"
        + (f" in {symbol}" if symbol else "")
        + (f" ({PurePath(source[0]).name}:{source[1]})" if source else "")
    )


def describe_moment(
    program: Program, cycle: int | None, core: int, warp: int, pc: int, lane: int = -1
) -> str:
    """`cycle` is None in a functional run."""
    when = "" if cycle is None else f"cycle {cycle:,}, "
    return (
        f"{when}core {core}, warp {warp}, "
        + (f"lane {lane}, " if lane >= 0 else "")
        + describe_pc(program, pc)
    )


def describe_numbers(noun: str, numbers: list[int]) -> str:
    """Such as `warp 3` or `warps 0-2, 5`."""
    return f"{noun}{'s' * (len(numbers) > 1)} {format_int_list(numbers, delim_space=True)}"


def set_bits(mask: int) -> list[int]:
    return [bit for bit in range(mask.bit_length()) if mask >> bit & 1]
