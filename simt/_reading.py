"""Reads users' files, with a message for each way in which that can fail."""

import codecs
import stat
from pathlib import Path

from simt._errors import SimtError, suggest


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
    """Text as any editor saves it, with lines ending in a newline.

    The formats that simt reads are ASCII outside comments and labels, so an undecodable byte is replaced.
    """
    if content.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        encoding = "utf-32"
    elif content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif b"\0" in content[:2]:
        encoding = "utf-16-le" if content[0] else "utf-16-be"
    else:
        encoding = "utf-8-sig"
    text = content.decode(encoding, errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")
