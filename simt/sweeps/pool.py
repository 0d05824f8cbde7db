"""What the driver asks of a set of workers."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Protocol


class WorkerLost(Exception):
    """The process that had a task ended before it answered."""


class Pool(Protocol):
    def submit(self, function: Callable[..., Any], /, *arguments: Any) -> Future[Any]: ...

    def backlog(self) -> int:
        """How many unfinished tasks it takes to keep the workers busy."""
        ...
