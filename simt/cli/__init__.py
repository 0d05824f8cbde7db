"""The `simt` command. Its flags are public; the modules of this package are not."""

import logging
from typing import Any

import click

from simt.cli.commands import compare, importing, inspect, programs, regression, run, stored_runs, sweep
from simt.cli.terminal import StatusHandler, complain
from simt.support.errors import SimtError, explain
from simt.support.paths import DISK_FULL

UNUSABLE_INPUT = 2
INTERRUPTED = 130


class _Simt(click.Group):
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


for _module in compare, importing, inspect, programs, regression, run, stored_runs, sweep:
    for _command in vars(_module).values():
        if isinstance(_command, click.Command):
            main.add_command(_command)
