"""Where the package's data and the user's cache are."""

import errno
import hashlib
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from boltons.fileutils import atomic_save
from platformdirs import user_cache_path

from simt.support.errors import SimtError

_PACKAGE = Path(__file__).resolve().parents[1]
_SEAL_BYTES = hashlib.sha256().digest_size
DISK_FULL = (errno.ENOSPC, errno.EDQUOT)


def data_dir(name: str) -> Path:
    """The folder `isa`, `configs` or `kernels`: inside an installed package, beside it in a checkout."""
    installed = _PACKAGE / "_data" / name
    return installed if installed.is_dir() else _PACKAGE.parent / name


def cached_bytes(
    kind: str, name: str, make: Callable[[], bytes], *, is_current: Callable[[], bool] = lambda: True
) -> bytes:
    """What `make` returns, made once however many processes ask at the same time, and again if damaged.

    It is kept only if `is_current`, asked afterwards, says that `name` still describes what it was made from.
    """
    path = _cache_folder(kind) / name
    if (content := _unsealed(path)) is None:
        with _locked(path):
            if (content := _unsealed(path)) is None:
                content = make()
                if is_current():
                    with _writing(path):
                        write_atomically(path, content + _seal(name, content))
    return content


def cached_copy(kind: str, name: str, content: bytes) -> Path:
    """A file in the cache that holds just `content`, for another program to read."""
    path = _cache_folder(kind) / name
    if _read(path) != content:
        with _locked(path), _writing(path):
            if _read(path) != content:
                write_atomically(path, content)
    return path


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` so that a reader, or a crash, sees either the old file or the whole new one."""
    draft = path.with_name(f".simt-{secrets.token_hex(8)}")
    try:
        with atomic_save(str(path), part_file=draft.name) as file:
            file.write(content)
    finally:
        draft.unlink(missing_ok=True)  # boltons leaves it when the disk is full


def unwritable(error: OSError, what: str, place: str, variable: str) -> SimtError:
    """The error for a failed write to `what`, a folder that the environment's `variable` moves."""
    if error.errno in DISK_FULL:
        cure = f"free some space, or set {variable} to a folder on another disk"
        return SimtError(f"cannot write to {what}: the disk is full", place, cure)
    cure = f"set {variable} to a folder that you can write to"
    return SimtError(f"cannot write to {what}: {error.strerror}", place, cure)


def _cache_folder(kind: str) -> Path:
    return Path(os.environ.get("SIMT_CACHE_DIR") or user_cache_path("simt")) / kind


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    from filelock import FileLock  # it is slow to load, and a warm run locks nothing

    with _writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(f"{path}.lock").acquire()
    with lock:
        yield


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise unwritable(error, "the cache", str(path.parent), "SIMT_CACHE_DIR") from error


def _read(path: Path) -> bytes | None:
    with suppress(OSError):
        return path.read_bytes()
    return None


def _seal(name: str, content: bytes) -> bytes:
    return hashlib.sha256(name.encode() + content).digest()


def _unsealed(path: Path) -> bytes | None:
    stored = _read(path) or b""
    content = stored[:-_SEAL_BYTES]
    return content if stored[-_SEAL_BYTES:] == _seal(path.name, content) else None
