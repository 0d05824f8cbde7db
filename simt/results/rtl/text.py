"""What the two text logs share: finding their lines among others."""

import re
from collections.abc import Iterator
from pathlib import Path

from simt.results.rtl.stream import ByteStream
from simt.results.rtl.trace import RtlTrace


class TextLog(RtlTrace):
    line: re.Pattern[bytes]  # matches from the head of a trace line, even if the rest is damaged

    def __init__(self, path: Path, stream: ByteStream, pieces: Iterator[bytes], lines_before: int) -> None:
        super().__init__(path)
        self._stream, self._pieces = stream, pieces
        self.skipped = self._line_number = lines_before
        self._text, self._counted_to = b"", 0

    def _matches(self) -> Iterator[re.Match[bytes]]:
        for text in self._pieces:
            if not text:
                continue
            self._line_at(len(self._text))
            self._text, self._counted_to, found = text, 0, 0
            for match in self.line.finditer(text):
                found += 1
                yield match
            self.skipped += max(text.count(b"\n") - found, 0)
            self._read_other_lines(text)
        self.cut = self._stream.cut or self.cut

    def _read_other_lines(self, text: bytes) -> None:
        """For what they say about the run."""

    def _line_at(self, offset: int) -> int:
        """The number of the line at this place in the current piece. Places must be asked for in order."""
        self._line_number += self._text.count(b"\n", self._counted_to, offset)
        self._counted_to = offset
        return self._line_number + 1

    def _reject(self, match: re.Match[bytes]) -> None:
        if self._text.endswith(b"\n") or self.line.search(self._text, match.end()):
            self.damaged += 1
        else:
            self.cut = "its last line is incomplete"
