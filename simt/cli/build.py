"""simt build"""

from pathlib import Path
from typing import Any

import click

import simt
from simt.cli._options import program_options
from simt.cli._terminal import say


@click.command("build")
@click.argument("source")
@click.option("-o", "out", metavar="ELF", help="The file to write [SOURCE's name, with .elf].")
@program_options
def command(source: str, out: str | None, **options: Any) -> None:
    """Compile a kernel to an ELF file.

    SOURCE is a built-in name, or a .py, .c, .cpp or .S file.
    """
    out = out or f"{Path(source).stem}.elf"
    elf = simt.build(source, out=out, **options)
    say(f"wrote {out} ({len(elf):,} bytes)")
