"""Where in the Python source something came from."""

import linecache
from typing import NamedTuple


class Place(NamedTuple):
    file: str
    line: int

    @property
    def text(self) -> str:
        return linecache.getline(self.file, self.line).strip()[:160]

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:  {self.text}"
