"""Runs long kernels exactly and sampled: the estimates' errors, how often their bounds hold, and the gain."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import geometric_mean, mean
from typing import Any, NamedTuple

import click

from simt.launch.options import read_options
from simt.results.run import cycles_text
from simt.runner.executing import execute
from simt.runner.preparing import prepare

Workload = tuple[str, str, dict[str, Any]]


def attention(kernel: str, config: str, *sizes: dict[str, Any], **common: Any) -> Iterator[Workload]:
    return ((kernel, config, {**size, **common, "dumps": False}) for size in sizes)


def lengths(*seqlens: int) -> list[dict[str, Any]]:
    return [{"seqlen": seqlen} for seqlen in seqlens]


def paged(config: str, batch: int, max_pages: int, **params: Any) -> Workload:
    sizes = {"batch": batch, "max_pages": max_pages, "pages": batch * max_pages}
    return "paged_decode", config, {**sizes, **params, "dumps": False}


def gemm(style: str, n: int) -> Workload:
    return "gemm", "virgo-hopper" if style in ("virgo", "hopper") else "virgo-fp16", {"n": n, "style": style}


# Each takes five million cycles or more.
GROUPS: dict[str, list[Workload]] = {
    "plain": [
        *attention("flash_attention", "radiance", *lengths(960), {"seqlen": 512, "heads": 4}),
        *attention("flash_attention", "radiance", {"seqlen": 1280, "head_dim": 32}),
        *attention("flash_attention", "virgo-flash", *lengths(1100), {"seqlen": 800, "head_dim": 128}),
        *attention("flash_attention", "virgo-flash", {"seqlen": 300, "batch": 3, "heads": 4}),
        *attention("flash_attention_cpp", "radiance", *lengths(1088, 1280)),
    ],
    "causal": [
        *attention("flash_attention", "radiance", *lengths(1344, 1500), causal=True),
        *attention("flash_attention", "virgo-flash", {"seqlen": 704, "heads": 4}, causal=True),
        *attention("flash_attention", "virgo-flash", {"seqlen": 1000, "head_dim": 128}, causal=True),
        *attention("flash_attention", "radiance", {"seqlen": 500, "batch": 2, "heads": 4}, causal=True),
        *attention("flash_attention", "virgo-flash", {"seqlen": 1700, "head_dim": 32}, causal=True),
    ],
    "gemmini": [
        *attention(
            "flash_attention_gemmini", "virgo-flash", *lengths(1408, 1700), {"seqlen": 768, "heads": 4}
        ),
        *attention("flash_attention_gemmini", "virgo-flash", {"seqlen": 1600, "head_dim": 32}),
        *attention("flash_attention_gemmini", "virgo-flash", *lengths(1920), causal=True),
        *attention("flash_attention_gemmini", "virgo-flash", {"seqlen": 1024, "heads": 4}, causal=True),
    ],
    "paged": [
        paged("radiance", 24, 64),
        paged("radiance", 8, 192),
        paged("radiance", 64, 24),
        paged("radiance", 20, 64, dtype="f16"),
        paged("virgo-flash", 16, 96),
        paged("virgo-fp16", 24, 64, dtype="f16"),
    ],
    "gemm": [
        *(gemm("virgo", n) for n in (1152, 1280, 1536)),
        *(gemm("hopper", n) for n in (1152, 1280)),
        gemm("volta", 896),
        ("gemm_python", "virgo-hopper", {"n": 1024}),
        ("tiled_gemm", "radiance", {"m": 400, "n": 384, "k": 416}),
        ("tiled_gemm", "virgo-hopper", {"m": 704, "n": 704, "k": 704, "dtype": "f16"}),
    ],
    "muon": [
        *attention("flash_attention", "muon", *lengths(320), {"seqlen": 448, "causal": True}),
        *attention(
            "flash_attention_mx", "muon", *lengths(2048), {"seqlen": 2560, "causal": True}, head_dim=128
        ),
        paged("muon", 8, 48),
        ("tiled_gemm", "muon", {"m": 288, "n": 256, "k": 320}),
        ("tiled_gemm", "muon-tapeout", {"m": 352, "n": 320, "k": 352}),
        ("mx_gemm", "muon", {"m": 768, "n": 768, "k": 640}),
    ],
}


class Result(NamedTuple):
    error: float
    bound: float  # 0 if the run was timed whole
    gain: float


def measure(kernel: str, config: str, params: dict[str, Any]) -> Result:
    wanted, options = read_options(config=config, params=params)
    job = prepare(kernel, wanted)
    exact, sampled = (execute(job, replace(options, sample=sample)) for sample in (False, True))
    title = " ".join(
        [kernel, config, *(f"{name}={value}" for name, value in params.items() if name != "dumps")]
    )
    if not sampled.ok or any(
        tile.tobytes() != sampled.tiles[name].tobytes() for name, tile in exact.tiles.items()
    ):
        raise click.ClickException(f"{title}: {sampled.message or sampled.findings or 'the tiles differ'}")
    error = (sampled.cycles - exact.cycles) / sampled.cycles
    gain = exact.engine_seconds / sampled.engine_seconds
    cells = (title, f"{exact.cycles:,}", cycles_text(sampled), f"{error:+.2%}")
    print("|", " | ".join(cells), f"| {sampled.sampling['timed_share']:.0%} | {gain:.1f} |", flush=True)
    return Result(abs(error), sampled.sampling["error"], gain)


def summary(name: str, results: list[Result]) -> str:
    errors, bounds, gains = zip(*results, strict=True)
    held = [result.error <= result.bound for result in results if result.bound]
    return (
        f"| {name} | {len(results)} | {mean(errors):.2%} | {max(errors):.2%} | {mean(bounds):.2%} "
        f"| {sum(held)} of {len(held)} | {geometric_mean(gains):.1f} |"
    )


@click.command(help=__doc__)
@click.argument("groups", nargs=-1, type=click.Choice(list(GROUPS)))
def main(groups: tuple[str, ...]) -> None:
    print("| Run | Cycles | Sampled | Error | Timed | Times as fast |\n|---|--:|--:|--:|--:|--:|")
    results = {name: [measure(*workload) for workload in GROUPS[name]] for name in groups or GROUPS}
    results["all"] = [result for group in results.values() for result in group]
    print("\n| Group | Runs | Mean error | Worst | Mean bound | Bound held | Times as fast |")
    print("|---|" + "--:|" * 6)
    for name, group in results.items():
        print(summary(name, group))


if __name__ == "__main__":
    main()
