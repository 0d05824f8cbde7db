"""Rewrites the manual's exact figures: all of them, or those named.

A figure is whatever lies between `<!-- figure NAME -->` and `<!-- end -->` in a page.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import dedent, indent

import click
from click.testing import CliRunner

from benchmarks import accuracy, attention, gemm
from simt import cli
from simt.target.config import key_docs

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"(?P<start><!-- figure (?P<name>[\w-]+) -->)(?P<text>.*?)(?=<!-- end -->)", re.S)
SHORT_FORMS = {"a whole number from ": "", "a power of two from": "2ⁿ,", "one of ": ""}

# A figure is a phrase within a sentence, or the lines of a table or a sample.
Figures = Mapping[str, Callable[[], str | Iterable[str]]]


def config_keys() -> Iterator[str]:
    yield "| Key | Values | Meaning |\n|---|---|---|"
    for key, allowed, meaning in key_docs():
        for long, short in SHORT_FORMS.items():
            allowed = allowed.replace(long, short)
        yield f"| `{key}` | {allowed} | {meaning} |"


def printed(*commands: str, file: str | None = None) -> list[str]:
    """The lines that the last command prints, or those of a file that it writes."""
    with TemporaryDirectory() as folder, chdir(folder):
        for command in commands:
            result = CliRunner().invoke(cli.main, command, catch_exceptions=False)
            if result.exit_code:
                raise click.ClickException(f"simt {command}: {result.output}")
        return (Path(file).read_text() if file else result.stdout).splitlines()


def sample(*lines: str) -> list[str]:
    return ["", indent(dedent("\n".join(lines)), "    "), ""]


def verdicts() -> list[str]:
    lines = printed("run flash_attention")
    tiles = [line for line in lines if line.startswith("  pass")]
    return sample(*tiles[:2], "  ...", tiles[-1], "", lines[-1])


def profile() -> list[str]:
    lines = printed("run flash_attention_cpp --out run", "profile run --by stage")
    bottleneck, header = (
        next(number for number, line in enumerate(lines) if line.split()[:1] == [word])
        for word in ("bottleneck", "stage")
    )
    return sample(lines[bottleneck], "", *lines[header : header + 4])


def trace() -> list[str]:
    lines = printed("run vector_add --out run --trace", file="run/trace.txt")
    return sample(lines[0], next(line for line in lines if " flw " in line))


QUICK: Figures = {
    "config-keys": config_keys,
    "verdicts": verdicts,
    "profile": profile,
    "trace": trace,
    "attention": lambda: attention.kernel_table(attention.MANUAL_CASES),
    "gemm": lambda: gemm.paper_table([256], with_reads=True),
}
# These take minutes. A change of timing that moves them moves a quick figure too.
SLOW: Figures = {
    "attention-types": lambda: attention.kernel_table(attention.TYPE_CASES),
    "layouts": attention.layout_table,
    "gemm-large": lambda: gemm.paper_table([512, 1024]),
    "gemm-python": gemm.python_table,
    "virgo-gap": lambda: f"{gemm.largest_gap('virgo'):.1f}",
}


def against_rtl(folder: Path) -> Figures:
    def mean_error(suite: accuracy.Suite) -> Callable[[], str]:
        return lambda: f"{accuracy.mean_error(accuracy.measure(folder, suite)):.2f} %"

    return {
        "accuracy": lambda: accuracy.table(folder),
        "mean-error": mean_error(accuracy.VORTEX),
        "virgo-error": mean_error(accuracy.VIRGO),
        "virgo-kernel-error": mean_error(accuracy.VIRGO_KERNELS),
        "muon-error": mean_error(accuracy.MUON),
        "simx-error": lambda: f"{accuracy.simx_error(accuracy.measure(folder, accuracy.VORTEX)):.0f} %",
    }


def refreshed(text: str, figures: Figures) -> str:
    def fill(block: re.Match[str]) -> str:
        if block["name"] not in figures:
            return block[0]
        figure = figures[block["name"]]()
        return block["start"] + (figure if isinstance(figure, str) else "\n".join(["", *figure, ""]))

    return BLOCK.sub(fill, text)


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice([*QUICK, *SLOW, *against_rtl(ROOT)]))
@click.option("--check", is_flag=True, help="Write nothing, and fail if a figure is stale.")
@click.option("--quick", is_flag=True, help="Only the figures that take seconds.")
@click.option(
    "--measured",
    type=click.Path(file_okay=False, path_type=Path),
    default=ROOT.parent / "shared",
    help="The programs that were measured on the RTL. Default: ../shared.",
)
def main(names: tuple[str, ...], check: bool, quick: bool, measured: Path) -> None:
    figures = {**QUICK, **SLOW, **against_rtl(measured)}
    chosen = list(names or (QUICK if quick else figures))
    if not measured.is_dir() and (left := [name for name in chosen if name in against_rtl(measured)]):
        click.echo(f"{measured} is missing, so these are left alone: {', '.join(left)}", err=True)
        chosen = [name for name in chosen if name not in left]
    is_stale = False
    for name in chosen:
        for page in PAGES:
            text = page.read_text(encoding="utf-8")
            if (fresh := refreshed(text, {name: figures[name]})) != text:
                is_stale = True
                click.echo(f"{'stale' if check else 'rewritten'}: {name} in {page.name}")
                if not check:
                    page.write_text(fresh, encoding="utf-8")
    if check and is_stale:
        raise click.ClickException("run `python -m benchmarks.figures`")


if __name__ == "__main__":
    main()
