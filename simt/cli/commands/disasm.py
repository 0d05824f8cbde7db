"""simt disasm"""

from typing import Any

import click

import simt
from simt.cli.options import program_options
from simt.cli.terminal import plain


@click.command("disasm")
@click.argument("kernel")
@program_options
def command(kernel: str, **options: Any) -> None:
    """List a kernel's instructions.

    KERNEL is anything that 'simt run' takes.
    """
    click.echo(plain(simt.disassemble(kernel, **options)).plain, nl=False)
