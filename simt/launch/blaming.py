"""Errors in a user's Python file."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from simt.support.errors import SimtError


@contextmanager
def blaming(file: Path) -> Iterator[None]:
    """Report whatever goes wrong in a user's Python file as unusable input, at that file's line."""
    try:
        yield
    except SimtError as error:
        if error.place:
            raise
        raise SimtError(error.cause, _line_in(file, error), error.cure) from error
    except (Exception, SystemExit) as error:
        if isinstance(error, SyntaxError):
            detail, place = error.msg, f"{error.filename or file}:{error.lineno}"
        else:
            detail, place = str(error), _line_in(file, error)
        raise SimtError(f"{type(error).__name__}: {detail}", place, "correct the kernel's file") from error


def _line_in(file: Path, error: BaseException) -> str:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename) == file]
    return f"{file}:{frames[-1].lineno}" if frames else str(file)
