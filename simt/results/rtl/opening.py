"""Tells the kinds of trace apart."""

import codecs
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path

import filetype

from simt.results.rtl.muon_database import SQLITE_MAGIC, MuonDatabase
from simt.results.rtl.muon_log import MuonLog
from simt.results.rtl.stream import ByteStream, whole_lines
from simt.results.rtl.trace import RtlTrace, no_trace
from simt.results.rtl.virgo_log import VirgoLog
from simt.support.errors import SimtError


@contextmanager
def open_trace(path: Path) -> Iterator[RtlTrace]:
    with ExitStack() as stack:
        try:
            file = stack.enter_context(path.open("rb"))
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            raise SimtError(f"cannot read the trace: {reason}", str(path), "check the path") from None
        try:
            yield _recognised(path, ByteStream(file), stack)
        except zlib.error as error:
            cause = f"the gzip data is corrupt, so none of it can be trusted ({error})"
            raise SimtError(cause, str(path), "copy or compress the trace again") from None


def _recognised(path: Path, stream: ByteStream, stack: ExitStack) -> RtlTrace:
    start = next(filter(None, stream), b"")
    pieces = chain([start], stream)
    if start.startswith(SQLITE_MAGIC):
        page_bytes = max(int.from_bytes(start[16:18], "little") << 8, 512)  # big-endian, with 1 for 65,536
        if not stream.is_packed and path.is_file() and path.stat().st_size % page_bytes == 0:
            return MuonDatabase(path, path)
        unpacked = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="simt-")), "trace.sqlite")
        with unpacked.open("wb") as file:
            file.writelines(pieces)
            spare = file.tell() % page_bytes  # SQLite would fill up such a page with zeros, and read them
            file.truncate(file.tell() - spare)
        database = MuonDatabase(path, unpacked)
        database.cut = stream.cut or "its last page is incomplete" * bool(spare)
        return database
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise SimtError("this file is UTF-16 text, which no RTL writes", str(path), "save it as UTF-8")
    texts, lines = whole_lines(pieces), 0
    for text in texts:
        for kind in (VirgoLog, MuonLog):
            if kind.line.search(text):
                return kind(path, stream, chain([text], texts), lines)
        lines += text.count(b"\n")
    other = filetype.guess_extension(start) if start else None
    raise no_trace(path, f"it is of the type {other}" if other else "" if start else "it is empty")
