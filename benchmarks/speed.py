"""Measures how fast simt runs on this computer, on one thread. Name cases to run only those."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import click

import simt
from simt.program import program_from_elf
from simt.target.isa import isa_for

SGEMM = Path(__file__).parent / "measured" / "speed_sgemm.S"
SGEMM_OPTIONS: dict[str, Any] = {"config": "vortex", "defines": {"NW": 8}}
LARGE = {"clusters": 8, "cores": 8}
ATTENTION_KERNELS = {
    "flash_attention": "radiance",
    "flash_attention_cpp": "radiance",
    "flash_attention_gemmini": "virgo-flash",
}
REPEATS = 5
MUON_DATA = 0x2000_0000
# A process inherits its parent's peak memory, so a small one stands between.
MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def rate(
    title: str, kernel: str | Path, repeats: int = REPEATS, *, may_find: bool = False, **options: Any
) -> float:
    """Print and return the median warp instructions a second."""
    runs = [simt.run(kernel, **options) for _ in range(repeats)]
    if not all(run.status == "ok" if may_find else run.ok for run in runs):
        raise click.ClickException(f"{title}: {runs[0].message or runs[0].findings}")
    seconds = median(run.engine_seconds for run in runs)
    instructions = runs[0].warp_instructions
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
    ours = rate("simt: speed_sgemm, 4 cores", SGEMM, settings={"cores": 4}, **SGEMM_OPTIONS)
    run = simt.run(SGEMM, settings={"cores": 4}, functional=True, **SGEMM_OPTIONS)
    with tempfile.TemporaryDirectory() as folder:
        elf, raw = Path(folder) / "sgemm.elf", Path(folder) / "sgemm.bin"
        raw.write_bytes(
            program_from_elf(simt.build(SGEMM, out=elf, **SGEMM_OPTIONS), elf.name).segments[0].data
        )
        started = time.perf_counter()
        subprocess.run(
            [word.format(elf=elf, bin=raw) for word in shlex.split(peer)], check=True, capture_output=True
        )
        seconds = time.perf_counter() - started
    theirs = run.warp_instructions / seconds
    print(f"| The peer | {run.warp_instructions:,} | {seconds:.2f} s | {theirs / 1e6:.2f} M/s |")
    print(f"\nsimt is {ours / theirs:.1f} times as fast.")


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


@click.command(help=__doc__)
@click.argument("cases", nargs=-1, type=click.Choice(list(CASES)))
@click.option(
    "--peer", metavar="COMMAND", help="Another simulator, set to 4 cores; {elf} or {bin} is the program."
)
def main(cases: tuple[str, ...], peer: str | None) -> None:
    print("| Run | Warp instructions | Time | Rate or peak memory |\n|---|---|---|---|")
    for name in cases or ([] if peer else CASES):
        CASES[name]()
    if peer:
        compare_with_peer(peer)


if __name__ == "__main__":
    main()
