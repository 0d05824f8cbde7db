"""simt build, simt disasm and simt list: the commands that run nothing."""

from pathlib import Path
from typing import Any

import click

import simt
from simt.cli.options import PROGRAM_OPTIONS
from simt.cli.summary import machine_shape
from simt.cli.terminal import plain, say, say_table


@click.command("build", params=[*PROGRAM_OPTIONS])
@click.argument("source")
@click.option("-o", "out", metavar="ELF", help="The file to write [SOURCE's name, with .elf].")
@click.option("--show-ir", is_flag=True, help="Print the IR that a Python kernel becomes.")
@click.option("--show-cpp", is_flag=True, help="Print the C++ that a Python kernel becomes.")
def build_command(source: str, out: str | None, show_ir: bool, show_cpp: bool, **options: Any) -> None:
    """Compile a kernel to an ELF file.

    SOURCE is a built-in name, or a .py, .c, .cpp or .S file.
    """
    out = out or f"{Path(source).stem}.elf"
    on_ir, on_cpp = (click.echo if is_shown else None for is_shown in (show_ir, show_cpp))
    elf = simt.build(source, out=out, on_ir=on_ir, on_cpp=on_cpp, **options)
    say(f"{'// ' * show_cpp}wrote {out} ({len(elf):,} bytes)")


@click.command("disasm", params=[*PROGRAM_OPTIONS])
@click.argument("kernel")
def disasm_command(kernel: str, **options: Any) -> None:
    """List a kernel's instructions.

    KERNEL is anything that 'simt run' takes.
    """
    click.echo(plain(simt.disassemble(kernel, **options)).plain, nl=False)


@click.command("list")
def list_command() -> None:
    """List the built-in kernels and configs."""
    catalog = simt.catalog()
    say(plain("kernels", "bold"))
    rows = []
    for name, kernel in catalog["kernels"].items():
        rows.append((name, kernel["summary"]))
        if params := kernel["params"].items():
            rows.append(("", "parameters: " + ", ".join(f"{key}={value}" for key, value in params)))
        if inputs := kernel["inputs"].items():
            rows.append(("", "inputs: " + ", ".join(f"{key} {kind}" for key, kind in inputs)))
    say_table(rows)
    say(plain("\nconfigs", "bold"))
    say_table((name, machine_shape(c), c["description"]) for name, c in catalog["configs"].items())
