"""Worker processes on this computer.

The standard library's pool fails every task when one process dies, runs the user's script again in each
process, and leaves its processes behind when it is killed. These workers do none of that.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, BinaryIO

from simt._errors import SimtError
from simt._sweep.pool import WorkerLost


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class LocalPool:
    """Each thread waits on a process of its own, which it starts when it first needs one."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._threads = ThreadPoolExecutor(size, "simt-sweep")
        self._processes: dict[int, subprocess.Popen[bytes]] = {}
        self._lock = threading.Lock()
        self._closed = False

    def backlog(self) -> int:
        return self._size

    def submit(self, function: Callable[..., Any], /, *arguments: Any) -> Future[Any]:
        return self._threads.submit(self._call, function, arguments)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for process in self._processes.values():
                process.kill()
        self._threads.shutdown(cancel_futures=True)
        for process in self._processes.values():
            _reap(process)

    def _call(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        task, thread = pickle.dumps((function, arguments)), threading.get_ident()
        with self._lock:
            if self._closed:
                raise WorkerLost("the sweep has stopped")
            if thread not in self._processes:
                self._processes[thread] = _start()
            process = self._processes[thread]
        assert process.stdin and process.stdout
        try:
            pickle.dump(task, process.stdin)
            process.stdin.flush()
            answer = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            with self._lock:
                del self._processes[thread]
            code = _reap(process)
            how = f"exited with status {code}" if code >= 0 else f"died ({signal.strsignal(-code)})"
            raise WorkerLost(f"its worker {how}") from None
        if isinstance(answer, Exception):
            raise answer
        return answer


def _start() -> "subprocess.Popen[bytes]":
    # There is a process for each core already, so NumPy needs no threads.
    environment = {"OMP_NUM_THREADS": "1", **os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path))}
    return subprocess.Popen(
        [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=environment,
        start_new_session=True,  # Ctrl-C is for the sweep, which then stops its workers
    )


def _reap(process: "subprocess.Popen[bytes]") -> int:
    for pipe in process.stdin, process.stdout:
        with suppress(OSError):
            assert pipe
            pipe.close()
    return process.wait()


def serve() -> None:
    """A worker's life: answer each task on standard input."""
    # A kernel's host side may print or read, so the pipes move out of its way.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    tasks: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, tasks), daemon=True).start()
    try:
        while True:
            answers.write(pickle.dumps(_answer(tasks.get())))
            answers.flush()
    finally:
        os._exit(1)  # an orderly exit would wait for the listener's pipe


def _answer(task: bytes) -> object:
    try:
        function, arguments = pickle.loads(task)
        return function(*arguments)
    except SimtError as error:
        return error
    except Exception as error:  # not every exception can be pickled
        return SimtError(f"{type(error).__name__}: {error}")


def _listen(requests: BinaryIO, tasks: "queue.SimpleQueue[bytes]") -> None:
    """The pipe closes when the sweep ends, however it ends. Stop then, even in the middle of a point."""
    try:
        while True:
            tasks.put(pickle.load(requests))
    finally:
        os._exit(0)
