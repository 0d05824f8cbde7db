"""simt list"""

import click

import simt
from simt.cli.summary import machine_shape
from simt.cli.terminal import plain, say, say_table


@click.command("list")
def command() -> None:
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
