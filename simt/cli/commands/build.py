"""simt build"""

from pathlib import Path
from typing import Any

import click

import simt
from simt.cli.options import program_options
from simt.cli.terminal import say


@click.command("build")
@click.argument("source")
@click.option("-o", "out", metavar="ELF", help="The file to write [SOURCE's name, with .elf].")
@click.option("--show-cpp", is_flag=True, help="Print the C++ that a Python kernel becomes.")
@program_options
def command(source: str, out: str | None, show_cpp: bool, **options: Any) -> None:
    """Compile a kernel to an ELF file.

    SOURCE is a built-in name, or a .py, .c, .cpp or .S file.
    """
    out = out or f"{Path(source).stem}.elf"
    elf = simt.build(source, out=out, on_cpp=click.echo if show_cpp else None, **options)
    say(f"{'// ' * show_cpp}wrote {out} ({len(elf):,} bytes)")
