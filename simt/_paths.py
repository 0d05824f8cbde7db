"""Where the package's data and the user's cache are."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from simt._errors import SimtError

_PACKAGE = Path(__file__).resolve().parent


def data_dir(name: str) -> Path:
    """The folder `isa`, `configs` or `kernels`: inside an installed package, beside it in a checkout."""
    installed = _PACKAGE / "_data" / name
    return installed if installed.is_dir() else _PACKAGE.parent / name


def cached_file(kind: str, name: str, make: Callable[[], bytes]) -> Path:
    """The cache's file `kind/name`, made once however many processes ask for it at the same time."""
    folder = Path(os.environ.get("SIMT_CACHE_DIR") or user_cache_path("simt")) / kind
    path = folder / name
    if path.is_file():
        return path
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / f"{name}.lock"):
            if not path.is_file():
                write_atomically(path, make())
    except OSError as error:
        raise SimtError(
            f"cannot write to the cache: {error.strerror}",
            str(folder),
            "set SIMT_CACHE_DIR to a folder that you can write to",
        ) from error
    return path


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` so that a reader, or a crash, sees either the old file or the whole new one."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".simt-") as folder:
        draft = Path(folder) / "draft"
        draft.write_bytes(content)
        draft.replace(path)
