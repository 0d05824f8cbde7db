"""Prints the cycles and utilisation of every attention kernel."""

from collections.abc import Iterable, Iterator
from typing import Any

import click

import simt

MACHINES = ("radiance", "virgo-flash")
# A kernel, the parameters that differ from its defaults, its clusters, and its machines.
Case = tuple[str, dict[str, Any], int, tuple[str, ...]]
AS_SPECIALISED = {"seqlen": 192, "heads": 2, "head_dim": 128, "causal": True}
BY_TYPE = ("decode_attention", "batch_prefill")
CASES: list[Case] = [
    ("flash_attention_cpp", {"seqlen": 256}, 1, MACHINES),
    ("flash_attention", {"seqlen": 256}, 1, MACHINES),
    ("flash_attention_gemmini", {"seqlen": 256}, 1, MACHINES),
    *(("flash_attention_gemmini", {"seqlen": 1024, "head_dim": d}, 1, MACHINES[1:]) for d in (32, 64, 128)),
    *(
        ("prefill_specialised", params, 1, MACHINES[1:])
        for params in ({}, {"buffers": 2}, {"overlap": False})
    ),
    ("flash_attention", AS_SPECIALISED, 1, MACHINES[1:]),
    *(("decode_attention", {"dtype": dtype}, 1, MACHINES) for dtype in ("f32", "f16", "bf16")),
    *(
        (kernel, {"dtype": dtype}, 1, MACHINES)
        for kernel in ("paged_decode", "append_kv", "batch_prefill", "ring_merge")
        for dtype in ("f32", "f16")
    ),
    ("ring_attention", {}, 1, MACHINES),
    ("flash_attention_backward", {}, 1, MACHINES),
    *(("ring_attention", {"seqlen": 64, "seqlen_k": 2048}, clusters, MACHINES[:1]) for clusters in (1, 2, 4)),
]
MANUAL_CASES: list[Case] = [
    *((kernel, {"seqlen": 256}, 1, MACHINES[:1]) for kernel in ("flash_attention", "flash_attention_cpp")),
    ("flash_attention_gemmini", {"seqlen": 1024}, 1, MACHINES[1:]),
    ("prefill_specialised", {}, 1, MACHINES[1:]),
    ("flash_attention", AS_SPECIALISED, 1, MACHINES[1:]),
    *(
        (kernel, {}, 1, MACHINES[:1])
        for kernel in ("decode_attention", "paged_decode", "batch_prefill", "ring_attention")
    ),
]
TYPE_CASES: list[Case] = [
    *((kernel, {"dtype": "f16"}, 1, MACHINES[:1]) for kernel in BY_TYPE),
    *((kernel, {"dtype": dtype}, 1, ("virgo-fp16",)) for kernel in BY_TYPE for dtype in ("f32", "f16")),
]
LAYOUTS = ("column", "padded", "swizzled", "row")
UNITS = {"fetch": "Fetch", "fpu": "FPU", "tensor": "Tensor", "gemmini": "Gemmini", "dram": "DRAM"}


def measure(kernel: str, params: dict[str, Any], clusters: int, machine: str) -> simt.Run:
    options = {"config": machine, "settings": {"clusters": clusters}, "params": {**params, "dumps": False}}
    run = simt.run(kernel, strict=True, **options)
    if not run.ok or run.cycles is None:
        raise click.ClickException(f"{kernel} on {machine}: {run.message or run.findings}")
    return run


def row(kernel: str, params: dict[str, Any], clusters: int, machine: str) -> list[str]:
    run = measure(kernel, params, clusters, machine)
    return [
        f"`{kernel}`",
        " ".join(f"{name}={str(value).lower()}" for name, value in params.items()),
        machine if clusters == 1 else f"{clusters} x {machine}",
        f"{run.cycles:,}",
        f"{run.useful_macs / run.cycles:.1f}" if run.useful_macs else "",
        *(f"{100 * run.counters['utilisation'].get(unit, 0):.0f} %" for unit in UNITS),
    ]


def kernel_table(cases: Iterable[Case]) -> Iterator[str]:
    yield f"| Kernel | Parameters | Machine | Cycles | MACs a cycle | {' | '.join(UNITS.values())} |"
    yield "|---|---|---|" + "--:|" * (2 + len(UNITS))
    for kernel, params, clusters, machines in cases:
        for machine in machines:
            yield f"| {' | '.join(row(kernel, params, clusters, machine))} |"


def layout_table() -> Iterator[str]:
    runs = {name: measure("prefill_specialised", {"layout": name}, 1, "virgo-flash") for name in LAYOUTS}
    yield "| `layout` | Lane conflict cycles | Warp instructions | Cycles, relative |\n|---|--:|--:|--:|"
    for name, run in runs.items():
        conflicts, ratio = run.counters["smem"]["lane_conflict_cycles"], run.cycles / runs["column"].cycles
        yield f"| `{name}` | {conflicts:,} | {run.warp_instructions:,} | {ratio:.2f} |"


@click.command(help=__doc__)
@click.argument("kernels", nargs=-1, type=click.Choice(list(dict.fromkeys(case[0] for case in CASES))))
@click.option("--layouts", is_flag=True, help="Print the bank conflicts of prefill_specialised instead.")
def main(kernels: tuple[str, ...], layouts: bool) -> None:
    cases = [case for case in CASES if case[0] in kernels or not kernels]
    try:
        for line in layout_table() if layouts else kernel_table(cases):
            print(line, flush=True)
    except simt.SimtError as error:
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main()
