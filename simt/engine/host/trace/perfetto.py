"""A timeline, piece by piece, in the Trace Event format that Perfetto opens. A cycle is a microsecond."""

import json
from collections.abc import Mapping
from typing import Any


class TraceEvents:
    """Tracks are threads, and their groups are processes."""

    def __init__(self) -> None:
        self._groups: dict[str, int] = {}
        self._tracks: dict[tuple[str, str], str] = {}
        self._ids = 0
        self._text = ['{"otherData":{"time":"1 us is one cycle"},"traceEvents":[']
        self._separator = "\n"

    def group(self, name: str) -> int:
        if name not in self._groups:
            self._ids += 1
            pid = self._groups[name] = self._ids
            self._describe("process", f'"pid":{pid}', name)
        return self._groups[name]

    def track(self, group: str, name: str) -> str:
        """The handle of a track. Groups and tracks are shown in the order in which they were first named."""
        if (group, name) not in self._tracks:
            pid = self.group(group)
            self._ids += 1
            self._tracks[group, name] = f'"pid":{pid},"tid":{self._ids}'
            self._describe("thread", self._tracks[group, name], name)
        return self._tracks[group, name]

    def begin(self, track: str, cycle: int, category: str, name: str, **details: Any) -> None:
        more = f',"args":{json.dumps(details)}' if details else ""
        self._write(f'"ph":"B",{track},"ts":{cycle},"cat":"{category}","name":{json.dumps(name)}{more}')

    def end(self, track: str, cycle: int) -> None:
        self._write(f'"ph":"E",{track},"ts":{cycle}')

    def count(self, group: str, name: str, cycle: int, values: Mapping[str, float]) -> None:
        place = f'"pid":{self.group(group)},"ts":{cycle}'
        self._write(f'"ph":"C",{place},"name":{json.dumps(name)},"args":{json.dumps(values)}')

    def take(self) -> list[str]:
        """The text so far, which is then forgotten."""
        text, self._text = self._text, []
        return text

    def finish(self) -> None:
        self._text.append("\n]}\n")

    def _describe(self, kind: str, place: str, name: str) -> None:
        self._write(f'"ph":"M",{place},"name":"{kind}_name","args":{{"name":{json.dumps(name)}}}')
        self._write(f'"ph":"M",{place},"name":"{kind}_sort_index","args":{{"sort_index":{self._ids}}}')

    def _write(self, fields: str) -> None:
        self._text.append(f"{self._separator}{{{fields}}}")
        self._separator = ",\n"
