"""Prints the cycles and utilisation of every attention kernel, as the table of docs/attention.md."""

from typing import Any

import click

import simt

MACHINES = ("radiance", "virgo-flash")
# A kernel, the parameters that differ from its defaults, its clusters, and its machines.
CASES: list[tuple[str, dict[str, Any], int, tuple[str, ...]]] = [
    ("flash_attention_cpp", {"seqlen": 256}, 1, MACHINES),
    ("flash_attention", {"seqlen": 256}, 1, MACHINES),
    ("flash_attention_gemmini", {"seqlen": 256}, 1, MACHINES),
    *(("flash_attention_gemmini", {"seqlen": 1024, "head_dim": d}, 1, MACHINES[1:]) for d in (32, 64, 128)),
    *(
        ("prefill_specialised", params, 1, MACHINES[1:])
        for params in ({}, {"buffers": 1}, {"buffers": 1, "overlap": False})
    ),
    ("flash_attention", {"seqlen": 192, "heads": 2, "head_dim": 128, "causal": True}, 1, MACHINES[1:]),
    *(("decode_attention", {"dtype": dtype}, 1, MACHINES) for dtype in ("f32", "f16", "bf16")),
    *(
        (kernel, {"dtype": dtype}, 1, MACHINES)
        for kernel in ("paged_decode", "append_kv", "batch_prefill", "ring_merge")
        for dtype in ("f32", "f16")
    ),
    ("ring_attention", {}, 1, MACHINES),
    *(("ring_attention", {"seqlen": 64, "seqlen_k": 2048}, clusters, MACHINES[:1]) for clusters in (1, 2, 4)),
]
LAYOUTS = ("padded", "swizzled", "column", "row")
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


def print_kernels(kernels: tuple[str, ...]) -> None:
    print("| Kernel | Parameters | Machine | Cycles | MACs a cycle |", " | ".join(UNITS.values()), "|")
    print("|---|---|---|" + "--:|" * (2 + len(UNITS)))
    for kernel, params, clusters, machines in CASES:
        for machine in machines if kernel in kernels or not kernels else ():
            print("|", " | ".join(row(kernel, params, clusters, machine)), "|", flush=True)


def print_layouts() -> None:
    runs = {name: measure("prefill_specialised", {"layout": name}, 1, "virgo-flash") for name in LAYOUTS}
    print("| `layout` | Lane conflict cycles | Warp instructions | Cycles, relative |\n|---|--:|--:|--:|")
    for name, run in runs.items():
        conflicts, ratio = run.counters["smem"]["lane_conflict_cycles"], run.cycles / runs["padded"].cycles
        print(f"| `{name}` | {conflicts:,} | {run.warp_instructions:,} | {ratio:.2f} |")


@click.command(help=__doc__)
@click.argument("kernels", nargs=-1, type=click.Choice(list(dict.fromkeys(case[0] for case in CASES))))
@click.option("--layouts", is_flag=True, help="Print the bank conflicts of prefill_specialised instead.")
def main(kernels: tuple[str, ...], layouts: bool) -> None:
    try:
        if layouts:
            print_layouts()
        else:
            print_kernels(kernels)
    except simt.SimtError as error:
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main()
