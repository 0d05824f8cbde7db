"""Worker processes on this computer."""

import os
import re
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from functools import cache
from typing import Any

from simt.support.errors import SimtError
from simt.sweeps.work import WorkerLost

_ENVIRONMENT = {"PYTHONSAFEPATH": "1"}  # a user's queue.py must not replace Python's


class LocalPool:
    """A death fails all the tasks of an executor, so each thread here has one of its own, of one process."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._threads = ThreadPoolExecutor(size, "simt-sweep")
        self._workers: dict[int, Any] = {}
        self._lock = threading.Lock()
        self._closed = False

    def backlog(self) -> int:
        """How many unfinished tasks it takes to keep the workers busy."""
        return self._size

    def submit(self, function: Callable[..., Any], /, *arguments: Any) -> Future[Any]:
        return self._threads.submit(self._call, function, arguments)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for worker in self._workers.values():
                worker.shutdown(kill_workers=True)
        self._threads.shutdown(cancel_futures=True)

    def _call(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        thread = threading.get_ident()
        try:
            with self._lock:
                if self._closed:
                    raise WorkerLost("the sweep has stopped")
                if thread not in self._workers:
                    self._workers[thread] = _new_worker()
                task = self._workers[thread].submit(_answer, function, arguments)
            return task.result()
        except BrokenExecutor as error:
            with self._lock:
                self._workers.pop(thread).shutdown()
            how = re.search(r"\{(.*)\}", str(error))
            raise WorkerLost(f"its worker ended with {how[1] if how else error}") from None


def _new_worker() -> Any:
    from loky import ProcessPoolExecutor

    _start_trackers()
    # NumPy needs no threads, as each core has a process.
    environment = _ENVIRONMENT | {"OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", "1")}
    worker = ProcessPoolExecutor(1, initializer=_begin, initargs=(os.getpid(),), env=environment)
    # The process inherits this. Ctrl-C is for the sweep, which then stops its workers.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    return worker


@cache
def _start_trackers() -> None:
    """The processes that tidy up after a killed sweep. They can only inherit their environment."""
    from multiprocessing import resource_tracker

    from loky.backend import resource_tracker as loky_tracker

    quiet = _ENVIRONMENT | {"PYTHONWARNINGS": "ignore:resource_tracker"}
    added = {name: value for name, value in quiet.items() if name not in os.environ}
    os.environ.update(added)
    try:
        resource_tracker.ensure_running()
        loky_tracker.ensure_running()
    finally:
        for name in added:
            del os.environ[name]


def _begin(sweep: int) -> None:
    def end_with_sweep() -> None:
        while os.getppid() == sweep:
            time.sleep(0.2)
        os._exit(0)

    os.dup2(2, 1)  # what a host side prints is no part of the sweep's output
    threading.Thread(target=end_with_sweep, daemon=True).start()


def _answer(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    try:
        return function(*arguments)
    except SimtError:
        raise
    except BaseException as error:  # not every exception can be pickled
        raise SimtError(f"{type(error).__name__}: {error}") from None
