"""A file of any size, plain or gzipped, a piece at a time."""

import zlib
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO

_PIECE_BYTES = 1 << 20
_LONGEST_LINE = 1 << 14
_GZIP_MAGIC = b"\x1f\x8b"
_GZIP_FRAMING = 16 + zlib.MAX_WBITS


class ByteStream:
    def __init__(self, file: BinaryIO) -> None:
        self.cut = ""
        self._file = file
        start = file.read(len(_GZIP_MAGIC))
        self.is_packed = start == _GZIP_MAGIC
        self._pieces = self._unpacked(start) if self.is_packed else self._plain(start)

    def __iter__(self) -> Iterator[bytes]:
        return self._pieces

    def _plain(self, start: bytes) -> Iterator[bytes]:
        yield start + self._file.read(_PIECE_BYTES)
        yield from iter(partial(self._file.read, _PIECE_BYTES), b"")

    def _unpacked(self, packed: bytes) -> Iterator[bytes]:
        """Not by `gzip`, which loses the piece in which a file breaks off."""
        unpacker = zlib.decompressobj(_GZIP_FRAMING)
        while True:
            packed = packed if len(packed) > len(_GZIP_MAGIC) else packed + self._file.read(_PIECE_BYTES >> 4)
            if unpacker.eof:
                if not packed.startswith(_GZIP_MAGIC):
                    return
                unpacker = zlib.decompressobj(_GZIP_FRAMING)
            piece = unpacker.decompress(packed, _PIECE_BYTES)
            if not (piece or packed or unpacker.eof):
                self.cut = "the gzip stream breaks off"
                return
            packed = unpacker.unused_data if unpacker.eof else unpacker.unconsumed_tail
            yield piece


def whole_lines(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Pieces that end with a line. A line without end is parted after a bracket, where records end."""
    rest = b""
    for piece in pieces:
        text = rest + piece
        end = text.rfind(b"\n") + 1
        if len(text) - end > _LONGEST_LINE:
            least = len(text) - _LONGEST_LINE
            end = max(text.rfind(b")", least) + 1, least)
        rest = text[end:]
        yield text[:end]
    yield rest
