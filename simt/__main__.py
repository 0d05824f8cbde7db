"""The `simt` process: its signals and standard streams, which are set up before anything slow is imported."""

import gc
import os
import signal
import sys

from simt.support.interrupts import SIGNALS

_GARBAGE_THRESHOLD = 200_000  # objects; the imports make many, and no garbage


def main() -> None:
    _open_closed_streams()
    heeded = [number for number in SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    for number in heeded:  # there is nothing to keep yet, and an import cannot be unwound cleanly
        signal.signal(number, lambda number, _: os._exit(128 + number))

    gc.set_threshold(_GARBAGE_THRESHOLD)
    from simt import cli

    received = []

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    try:
        for number in heeded:
            signal.signal(number, interrupt)
        cli.main(prog_name="simt")
    finally:
        for number in heeded:
            signal.signal(number, signal.SIG_DFL)
        gc.freeze()  # so that Python does not go through every object on its way out
        if received:
            sys.exit(128 + received[0])


def _open_closed_streams() -> None:
    """Python gives None for a closed stream, and the next file to be opened would take its number."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: PTH123, SIM115


if __name__ == "__main__":
    main()
