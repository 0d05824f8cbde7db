"""Workers of a Dask cluster."""

import logging
import pickle
import re
import time
import uuid
import warnings
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from simt.support.errors import SimtError
from simt.sweeps.work import WorkerLost

_ADDRESS = re.compile(r"(?:(?:tcp|tls|wss?)://)?(?:[\w.-]+|\[[0-9A-Fa-f:.]+\]):([0-9]{1,5})")
_LOST = "the cluster lost its worker"
_CONNECT_SECONDS = 10
_RECOUNT_SECONDS = 2
_LEAST_BACKLOG = 64  # a cluster that grows on demand has to see some demand


class _Call:
    """Unpickling this makes the call. So the scheduler sees only bytes, and needs no simt."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self._call = function, arguments

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        return self._call


def _once(started: str, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """Dask starts a task again when its worker dies, which would multiply the sweep's own attempts."""
    from distributed import Event

    event = Event(started)
    if event.is_set():
        raise WorkerLost(_LOST)
    event.set()
    return function(*arguments)


class DaskPool:
    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise SimtError("a scheduler needs Dask", cure="pip install 'simt[dask]'") from None
        # Dask takes an empty address as a wish for a new cluster, and hangs at exit after a malformed one.
        if not (
            isinstance(address, str) and (parts := _ADDRESS.fullmatch(address)) and int(parts[1]) < 65536
        ):
            raise SimtError(f"{address!r} is not a scheduler's address", cure="write tcp://HOST:PORT")
        try:
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except Exception as error:  # a bad address surfaces as any of several errors
            cure = "start one with 'dask scheduler', and give its address as tcp://HOST:PORT"
            raise SimtError(f"cannot reach the scheduler: {error}", address, cure) from None
        self._address = address
        self._tasks: set[Any] = set()  # Dask drops a task that nobody refers to
        self._counted_at = -float("inf")
        self._threads: int | None = None

    def backlog(self) -> int:
        if self._client.status != "running":
            raise self._gone()
        if time.monotonic() - self._counted_at > _RECOUNT_SECONDS:
            try:
                threads = sum(self._client.nthreads().values())
            except Exception:
                raise self._gone() from None
            if threads == 0 and self._threads != 0:
                logging.getLogger("simt").warning("Waiting for workers to join %s...", self._address)
            self._threads, self._counted_at = threads, time.monotonic()
        return max(_LEAST_BACKLOG, 2 * (self._threads or 0))

    def submit(self, function: Callable[..., Any], /, *arguments: Any) -> Future[Any]:
        # The data goes inside the task. Scattered data would be lost with the worker that held it.
        key = f"simt-{uuid.uuid4().hex}"
        call = pickle.dumps(_Call(_once, (key, function, arguments)))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            try:
                task = self._client.submit(pickle.loads, call, key=key)
            except Exception:
                raise self._gone() from None
        future: Future[Any] = Future()
        self._tasks.add(task)
        task.add_done_callback(lambda task: self._settle(task, future))
        return future

    def close(self) -> None:
        # Closing a client that has lost its scheduler logs a traceback, which tells the user nothing.
        log = logging.getLogger("distributed.client")
        was_disabled, log.disabled = log.disabled, True
        try:
            self._client.close()
        finally:
            log.disabled = was_disabled

    def _settle(self, task: Any, future: Future[Any]) -> None:
        from distributed import CancelledError, Event, KilledWorker

        try:
            future.set_result(task.result())
        except (KilledWorker, CancelledError):
            future.set_exception(WorkerLost(_LOST))
        except ModuleNotFoundError as error:
            future.set_exception(SimtError(f"the worker lacks {error.name}", cure="install simt on it"))
        except Exception as error:
            future.set_exception(error)
        self._tasks.discard(task)
        with suppress(OSError, RuntimeError, CancelledError):  # the client may have closed
            Event(task.key, self._client).clear()

    def _gone(self) -> SimtError:
        return SimtError("the scheduler has gone", self._address, "start it and sweep again, to resume")
