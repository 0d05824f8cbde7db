"""Holding Ctrl-C, and requests to terminate, back from code that must not be cut short."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
# Set when `simt.run` answers Ctrl-C by returning, so that a test which then fails can still stop its session.
ctrl_c_was_answered = threading.Event()


class Caught(list[int]):
    """A signal handler that only keeps the numbers."""

    def __call__(self, number: int, _: object) -> None:
        self.append(number)


@contextmanager
def catching_interrupts() -> Iterator[Caught]:
    """Collect the signals that are not ignored. Only the main thread gets any; nested blocks share a list."""
    if threading.current_thread() is not threading.main_thread():
        yield Caught()
        return
    handlers = {number: signal.getsignal(number) for number in SIGNALS}
    previous = {number: each for number, each in handlers.items() if each not in (None, signal.SIG_IGN)}
    caught = next((each for each in previous.values() if isinstance(each, Caught)), Caught())
    try:
        for number in previous:
            signal.signal(number, caught)
        yield caught
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def pass_on_ctrl_c() -> None:
    """Raise the KeyboardInterrupt that `simt.run` answered by returning, if there was one."""
    if ctrl_c_was_answered.is_set():
        ctrl_c_was_answered.clear()
        raise KeyboardInterrupt
