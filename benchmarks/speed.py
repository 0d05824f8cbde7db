"""Measures how fast simt runs on this computer, on one thread. Name cases to run only those."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

import click

import simt
from benchmarks.gemm import DESIGNS, SIZES
from simt.program import program_from_elf
from simt.results.run import cycles_text
from simt.target.isa import isa_for

SGEMM = Path(__file__).parent / "measured" / "speed_sgemm.S"
SGEMM_OPTIONS: dict[str, Any] = {"config": "vortex", "defines": {"NW": 8}}
LARGE = {"clusters": 8, "cores": 8}
ATTENTION_KERNELS = {
    "flash_attention": "radiance",
    "flash_attention_cpp": "radiance",
    "flash_attention_gemmini": "virgo-flash",
}
HEADING = "\n| Run | Warp instructions | Time | Rate or peak memory |\n|---|---|---|---|"
REPEATS = 5
MODES: dict[str, dict[str, Any]] = {
    "exact": {},
    "sampled": {"sample": True},
    "functional": {"functional": True},
}
SIMX_ARGUMENTS = ("-c", "4", "-w", "8", "-t", "8", "{bin}")
MUON_DATA = 0x2000_0000
# A process inherits its parent's peak memory, so a small one stands between.
MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def median_run(
    title: str, kernel: str | Path, repeats: int, may_find: bool, options: dict[str, Any]
) -> simt.Run:
    """The run, with the median of its engine times."""
    runs = [simt.run(kernel, **options) for _ in range(repeats)]
    if not all(run.status == "ok" if may_find else run.ok for run in runs):
        raise click.ClickException(f"{title}: {runs[0].message or runs[0].findings}")
    return replace(runs[0], engine_seconds=median(run.engine_seconds for run in runs))


def rate(
    title: str, kernel: str | Path, repeats: int = REPEATS, *, may_find: bool = False, **options: Any
) -> float:
    """Print and return the median warp instructions a second."""
    run = median_run(title, kernel, repeats, may_find, options)
    seconds, instructions = run.engine_seconds, run.warp_instructions
    print(
        f"| {title} | {instructions:,} | {seconds:.2f} s | {instructions / seconds / 1e6:.1f} M/s |",
        flush=True,
    )
    return instructions / seconds


def sgemm() -> None:
    rate("speed_sgemm, 4 cores", SGEMM, settings={"cores": 4}, **SGEMM_OPTIONS)
    rate("The same, `--functional`", SGEMM, settings={"cores": 4}, functional=True, **SGEMM_OPTIONS)


def scaling() -> None:
    rate("speed_sgemm, 1 core", SGEMM, **SGEMM_OPTIONS)
    rate("speed_sgemm, 8 clusters of 8", SGEMM, 1, settings=LARGE, **SGEMM_OPTIONS)
    params = {"seqlen": 512, "dumps": False}
    for title, size in ("1 core", {"cores": 1}), ("8 clusters of 8", LARGE):
        rate(f"`flash_attention`, 512, {title}", "flash_attention", settings=size, params=params)


def attention() -> None:
    for kernel, config in ATTENTION_KERNELS.items():
        rate(f"`{kernel}`, 1024", kernel, 1, config=config, params={"seqlen": 1024, "dumps": False})


def length() -> None:
    for seqlen in 256, 4096:
        rate(f"`flash_attention`, {seqlen}", "flash_attention", 1, params={"seqlen": seqlen, "dumps": False})


def memory() -> None:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "count.c"
        source.write_text(
            "volatile int count;\nint main(void) { for (int i = 0; i < TRIPS; i++) count = i; }\n"
        )
        for trips in 10_000, 1_000_000:
            command(f"Whole process: a loop of {trips:,} stores", "run", str(source), f"-DTRIPS={trips}")


def gemm() -> None:
    rate("`gemm`, Virgo style, 1024", "gemm", 1, config="virgo-hopper", params={"n": 1024, "style": "virgo"})


def muon_program(trips: int) -> bytes:
    """Every warp works through tiles: global and shared accesses, bf16 and fp32 arithmetic, and a barrier."""
    isa = isa_for(simt.load_config("muon"))
    encode, step = isa.encode, isa.instruction_bytes
    hart, offset, count, warps, x, y, total, wide, pointer = range(5, 14)
    start = [
        encode("csrr", rd=warps, csr=0xFC1),
        encode("auipc", rd=pointer, imm=2 * step),
        encode("vx_wspawn", rs1=warps, rs2=pointer),
        encode("csrr", rd=hart, csr=0xF14),
        encode("slli", rd=offset, rs1=hart, imm=2),
        encode("addi", rd=x, rs1=hart, imm=0x3E00),
        encode("sw.global", rs2=x, rs1=offset, imm=MUON_DATA),
        encode("li", rd=warps, imm=16),
        encode("li", rd=count, imm=trips),
    ]
    loop = [
        encode("lw.global", rd=x, rs1=offset, imm=MUON_DATA),
        encode("sw.shared", rs2=x, rs1=offset),
        encode("vx_bar", rs2=warps),
    ]
    for column in range(8):
        loop += [
            encode("xori", rd=pointer, rs1=offset, imm=64 * column),
            encode("lw.shared", rd=y, rs1=pointer),
            encode("fmadd.h", rd=total, rs1=x, rs2=y, rs3=total if column else 0),
            encode("fmul.h", rd=y, rs1=y, rs2=x),
        ]
    loop += [
        encode("fnexp.h", rd=total, rs1=total),
        encode("fcvt.s.h", rd=y, rs1=total),
        encode("fadd.s", rd=wide, rs1=wide, rs2=y),
        encode("sw.global", rs2=wide, rs1=offset, imm=2 * MUON_DATA),
        encode("addi", rd=count, rs1=count, imm=-1),
    ]
    end = [encode("bnez", rs1=count, imm=-step * len(loop)), encode("tohost")]
    return b"".join(word.to_bytes(step, "little") for word in start + loop + end)


def muon() -> None:
    """The program meets some of the hardware's defects, which are no concern here."""
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "tiles.bin"
        program.write_bytes(muon_program(trips=8000))
        rate("Muon, bf16 tiles, 2 cores", program, may_find=True, config="muon")
        rate("The same, `--functional`", program, may_find=True, config="muon", functional=True)


def print_modes_heading(names: Sequence[str]) -> None:
    titles = ["Run", *map(str.capitalize, names), "Sampling gains", "Cycles", "Estimate", "Off by"]
    print(f"\n| {' | '.join(titles)} |\n|---|" + "--:|" * (len(titles) - 1))


def in_modes(
    title: str,
    kernel: str | Path,
    names: Sequence[str],
    repeats: int = 1,
    *,
    may_find: bool = False,
    **options: Any,
) -> tuple[float, float]:
    """Print one workload in these modes, and return its exact and its sampled seconds."""
    runs = {name: median_run(title, kernel, repeats, may_find, options | MODES[name]) for name in names}
    exact, sampled = runs["exact"], runs["sampled"]
    assert exact.cycles and sampled.cycles and sampled.sampling
    # Warps poll more or less often in each mode, so every rate is of the exact run's instructions.
    speeds = (
        f"{run.engine_seconds:.2f} s, {exact.warp_instructions / run.engine_seconds / 1e6:.1f} M/s"
        for run in runs.values()
    )
    cells = (
        *(title, *speeds, f"{exact.engine_seconds / sampled.engine_seconds:.1f} times", cycles_text(exact)),
        cycles_text(sampled) if sampled.is_estimate else f"timed whole, as {sampled.sampling['reason']}",
        f"{sampled.cycles / exact.cycles - 1:+.2%}",
    )
    print("|", " | ".join(cells), "|", flush=True)
    return exact.engine_seconds, sampled.engine_seconds


def modes(seqlen: int = 1024, trips: int = 8000, repeats: int = REPEATS) -> None:
    """Exact, sampled and functional speed on both cores."""
    names = list(MODES)
    print_modes_heading(names)
    in_modes("Vortex: speed_sgemm, 4 cores", SGEMM, names, repeats, settings={"cores": 4}, **SGEMM_OPTIONS)
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "tiles.bin"
        program.write_bytes(muon_program(trips))
        in_modes("Muon: bf16 tiles, 2 cores", program, names, repeats, may_find=True, config="muon")
    for core, config, tokens in ("Vortex", "virgo-flash", seqlen), ("Muon", "muon", seqlen // 4):
        params = {"seqlen": tokens, "dumps": False}
        in_modes(
            f"{core}: `flash_attention`, {tokens}", "flash_attention", names, config=config, params=params
        )


def paper(sizes: Sequence[int] = SIZES, seqlen: int = 1024) -> None:
    """The Virgo paper's table of GEMMs and its attention, exact and sampled."""
    names = ["exact", "sampled"]
    print_modes_heading(names)
    seconds = [
        in_modes(f"`gemm`, {style}, {size}", "gemm", names, config=config, params={"n": size, "style": style})
        for style, (config, _) in DESIGNS.items()
        for size in sizes
    ]
    exact, sampled = map(sum, zip(*seconds, strict=True))
    print(f"| The whole table | {exact:.2f} s | {sampled:.2f} s | {exact / sampled:.1f} times | | | |")
    for kernel in "flash_attention", "flash_attention_gemmini":
        params = {"seqlen": seqlen, "dumps": False}
        in_modes(f"`{kernel}`, {seqlen}", kernel, names, config="virgo-flash", params=params)


def command(title: str, *arguments: str, cache: str | None = None) -> None:
    """Print the wall time and peak memory of a whole `simt` process."""
    with tempfile.TemporaryDirectory() as out:
        measured = subprocess.run(
            [sys.executable, "-c", MEASURE, sys.executable, "-m", "simt", *arguments, "--out", out],
            env=os.environ | ({"SIMT_CACHE_DIR": cache} if cache else {}),
            capture_output=True,
            text=True,
        )
    if measured.returncode:
        raise click.ClickException(f"{title}: simt {shlex.join(arguments)} failed")
    seconds, kib = measured.stdout.split()
    print(f"| {title} | | {float(seconds):.2f} s | {int(kib) // 1024} MB |", flush=True)


def sanitizer() -> None:
    large = {"settings": LARGE, **SGEMM_OPTIONS}
    runs: list[tuple[str, str | Path, int, dict[str, Any]]] = [
        ("speed_sgemm, 4 cores", SGEMM, REPEATS, {"settings": {"cores": 4}, **SGEMM_OPTIONS}),
        ("flash_attention_cpp", "flash_attention_cpp", REPEATS, {"params": {"seqlen": 256}}),
        ("speed_sgemm, 8 clusters of 8", SGEMM, 1, large),
    ]
    for title, kernel, repeats, options in runs:
        for mode, functional in ("", False), (", `--functional`", True):
            plain = rate(title + mode, kernel, repeats, functional=functional, **options)
            checked = rate(
                "With `--sanitize`", kernel, repeats, functional=functional, sanitize=True, **options
            )
            print(f"| The sanitizer's cost | | {plain / checked:.1f} times | |")
    arguments = ["run", str(SGEMM), "--config=vortex", "-DNW=8", "--set=clusters=8", "--set=cores=8"]
    command("Whole process: 64 cores, `--functional`", *arguments, "--functional")
    command("With `--sanitize`", *arguments, "--functional", "--sanitize")


def start_up() -> None:
    with tempfile.TemporaryDirectory() as cache:
        empty = Path(cache) / "empty.c"
        empty.write_text("int main(void) { return 0; }\n")
        command("Whole process: an empty program, first run", "run", str(empty), cache=cache)
        command("The same, warm", "run", str(empty), cache=cache)
        command("`simt run flash_attention`, compiling the kernel", "run", "flash_attention", cache=cache)
        command("The same, warm", "run", "flash_attention", cache=cache)


def compare_with_peer(peer: str) -> None:
    words = [peer] if Path(peer).is_file() else shlex.split(peer)
    words += SIMX_ARGUMENTS if len(words) == 1 else ()
    print(HEADING)
    ours = {
        name: rate(
            f"simt, {name}: speed_sgemm, 4 cores", SGEMM, settings={"cores": 4}, **SGEMM_OPTIONS, **mode
        )
        for name, mode in MODES.items()
    }
    run = simt.run(SGEMM, settings={"cores": 4}, functional=True, **SGEMM_OPTIONS)
    with tempfile.TemporaryDirectory() as folder:
        elf, raw = Path(folder) / "sgemm.elf", Path(folder) / "sgemm.bin"
        raw.write_bytes(
            program_from_elf(simt.build(SGEMM, out=elf, **SGEMM_OPTIONS), elf.name).segments[0].data
        )
        started = time.perf_counter()
        subprocess.run([word.format(elf=elf, bin=raw) for word in words], check=True, capture_output=True)
        seconds = time.perf_counter() - started
    theirs = run.warp_instructions / seconds
    print(f"| The peer | {run.warp_instructions:,} | {seconds:.2f} s | {theirs / 1e6:.2f} M/s |")
    ratios = ", ".join(f"{speed / theirs:.1f} {name}" for name, speed in ours.items())
    print(f"\nsimt is this many times as fast: {ratios}.")


CASES: dict[str, Callable[[], None]] = {
    "sgemm": sgemm,
    "attention": attention,
    "gemm": gemm,
    "scaling": scaling,
    "length": length,
    "memory": memory,
    "muon": muon,
    "sanitizer": sanitizer,
    "start-up": start_up,
}
BY_MODE: dict[str, Callable[[], None]] = {"modes": modes, "paper": paper}  # each has a table of its own


@click.command(help=__doc__)
@click.argument("cases", nargs=-1, type=click.Choice([*CASES, *BY_MODE]))
@click.option(
    "--peer",
    metavar="COMMAND",
    help="The path of SimX, or a simulator's command for 4 cores, in which {elf} or {bin} is the program.",
)
def main(cases: tuple[str, ...], peer: str | None) -> None:
    names = cases or (() if peer else (*CASES, *BY_MODE))
    for group in CASES, BY_MODE:
        chosen = [group[name] for name in names if name in group]
        if chosen and group is CASES:
            print(HEADING)
        for case in chosen:
            case()
    if peer:
        compare_with_peer(peer)


if __name__ == "__main__":
    main()
