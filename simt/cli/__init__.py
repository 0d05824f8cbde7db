"""The `simt` command. Its flags are public; the modules of this package are not."""

import logging
from importlib import import_module
from typing import Any

import click

from simt.cli.terminal import StatusHandler, complain
from simt.support.errors import SimtError, explain
from simt.support.paths import DISK_FULL

UNUSABLE_INPUT = 2
INTERRUPTED = 130
_MODULES = ("run", "inspect", "stored_runs", "programs", "regression", "compare", "importing", "sweep")


class _Simt(click.Group):
    """Loads the modules of commands only until it has the one that is wanted, for a quick start."""

    def load(self, wanted: str | None = None) -> None:
        for module in _MODULES:
            if wanted not in self.commands:
                for command in vars(import_module(f"simt.cli.commands.{module}")).values():
                    if isinstance(command, click.Command):
                        self.add_command(command)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        self.load(cmd_name)
        return super().get_command(ctx, cmd_name)

    def list_commands(self, ctx: click.Context) -> list[str]:
        self.load()
        return super().list_commands(ctx)

    def invoke(self, ctx: click.Context) -> Any:
        logger, handler = logging.getLogger("simt"), StatusHandler()
        logger.addHandler(handler)
        try:
            return super().invoke(ctx)
        except SimtError as error:
            complain("error", str(error))
            ctx.exit(UNUSABLE_INPUT)
        except BrokenPipeError:
            raise  # click ends quietly, as in `simt disasm k.elf | head`
        except OSError as error:
            cause, cure = error.strerror or str(error), "check the path and its permissions"
            if error.errno in DISK_FULL:
                cause, cure = f"the disk is full ({cause})", "free some space, or write to another disk"
            complain("error", explain(cause, str(error.filename or ""), cure))
            ctx.exit(UNUSABLE_INPUT)
        except MemoryError:
            complain("error", "the host is out of memory\n  fix: use smaller inputs, tiles or machines")
            ctx.exit(UNUSABLE_INPUT)
        except KeyboardInterrupt:
            complain("interrupted", "stopped by Ctrl-C or a signal")
            ctx.exit(INTERRUPTED)
        finally:
            logger.removeHandler(handler)


@click.group(cls=_Simt, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="simt")
def main() -> None:
    """A cycle-level simulator of the RISC-V Vortex / Radiance GPU cluster.

    Commands exit with 0 on success, 1 if a check or the program fails or there is a finding,
    2 if they refuse their input, and 3 after a fault, deadlock or timeout.
    """


main.load("run")  # and with it NumPy, whose import a signal cannot unwind
