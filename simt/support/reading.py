"""Reads users' files, with a message for each way in which that can fail."""

import io
import math
import stat
from pathlib import Path

from charset_normalizer import from_bytes

from simt.support.errors import SimtError, suggest

# A few letters in a comment cannot tell one code page from another, so only the western one is offered.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "latin_1"]


def read_input(path: Path, what: str, *, limit_mib: int) -> bytes:
    """The content of `path`, which messages call a `what`."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            kind = "a folder" if stat.S_ISDIR(status.st_mode) else "not a regular file"
            raise SimtError(f"the {what} is {kind}", str(path), "name a file")
        if status.st_size > limit_mib << 20:
            raise SimtError(
                f"the {what} has {status.st_size:,} bytes; the limit is {limit_mib} MiB",
                str(path),
                "check that this is the right file",
            )
        return path.read_bytes()
    except FileNotFoundError:
        similar = [str(other) for other in path.parent.glob("*") if other.suffix == path.suffix]
        cure = suggest(str(path), similar) if similar else "check the path"
        raise SimtError(f"there is no such {what}", str(path), cure) from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise SimtError(
            f"cannot read the {what}: {reason}", str(path), "check its path and permissions"
        ) from None


def decode_text(content: bytes) -> str:
    """Text as any editor saves it, with lines ending in a newline."""
    best = from_bytes(content, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False).best()
    return io.StringIO(str(best), newline=None).read()
