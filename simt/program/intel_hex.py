"""Loads Intel hex files."""

from simt.program.program import Program, Segment
from simt.support.errors import SimtError
from simt.support.reading import decode_text

_DATA, _END, _SEGMENT_BASE, _SEGMENT_START, _LINEAR_BASE, _LINEAR_START = range(6)
_PAYLOAD_BYTES = {_END: 0, _SEGMENT_BASE: 2, _SEGMENT_START: 4, _LINEAR_BASE: 2, _LINEAR_START: 4}
_REMAKE = "make the file again, with objcopy -O ihex"


def program_from_hex(data: bytes, name: str, reset_address: int) -> Program:
    """The program in `data`. With no start record, it starts at `reset_address` or its lowest byte."""
    chunks: list[tuple[int, bytes]] = []
    base, entry, ended = 0, None, False
    for number, line in enumerate(decode_text(data).split("\n"), start=1):
        if not (line := line.strip(" \t\x1a")):
            continue
        if ended:
            raise SimtError("the hex file goes on after its end record", f"{name}:{number}", _REMAKE)
        kind, offset, payload = _record(line, f"{name}:{number}")
        value = int.from_bytes(payload)
        if kind == _DATA and payload:
            chunks.append((base + offset, payload))
        elif kind == _SEGMENT_BASE:
            base = value << 4
        elif kind == _LINEAR_BASE:
            base = value << 16
        elif kind == _SEGMENT_START:
            entry = (value >> 16 << 4) + (value & 0xFFFF)
        elif kind == _LINEAR_START:
            entry = value
        ended = kind == _END
    if not ended:
        raise SimtError("the hex file is truncated: it has no end record", name, _REMAKE)

    segments = _join(chunks)
    if entry is None:
        at_reset = not segments or any(reset_address in segment for segment in segments)
        entry = reset_address if at_reset else segments[0].address
    return Program(name, entry, segments, data)


def _record(line: str, place: str) -> tuple[int, int, bytes]:
    """A line's record type, address offset and payload."""
    try:
        record = bytes.fromhex(line[1:]) if line.startswith(":") else b""
    except ValueError:
        record = b""
    if len(record) < 5 or len(record) != 5 + record[0]:
        raise SimtError("this line is not a whole Intel hex record", place, _REMAKE)
    if sum(record) % 256:
        raise SimtError("this record's checksum is wrong", place, _REMAKE)
    kind, payload = record[3], record[4:-1]
    if kind != _DATA and _PAYLOAD_BYTES.get(kind) != len(payload):
        raise SimtError(f"Intel hex has no record of type {kind} with {len(payload)} bytes", place, _REMAKE)
    return kind, int.from_bytes(record[1:3]), payload


def _join(chunks: list[tuple[int, bytes]]) -> tuple[Segment, ...]:
    runs: list[tuple[int, bytearray]] = []
    for address, payload in sorted(chunks):
        if not runs or address != runs[-1][0] + len(runs[-1][1]):
            runs.append((address, bytearray()))
        runs[-1][1].extend(payload)
    return tuple(Segment(address, bytes(run), len(run), executable=True) for address, run in runs)
