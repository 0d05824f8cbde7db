"""The SQLite file that Radiance's RTL writes: a row for each issue, and for each lane of each access."""

import sqlite3
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from simt.results.rtl.trace import (
    WORD,
    Decode,
    Executed,
    LaneAccess,
    Lanes,
    RtlTrace,
    TracedStore,
    loaded_value,
    no_trace,
)
from simt.support.errors import SimtError
from simt.target.addresses import SHARED_BASE
from simt.target.isa.micro_op import Variant
from simt.target.isa.ops import LOADS, STORES, Op

SQLITE_MAGIC = b"SQLite format 3\0"

_ISSUES = "cluster_id core_id warp cycle rowid pc lane_mask has_rs1 has_rs2 rs1_data rs2_data"
_ACCESSES = "cluster_id core_id req_cycle store lane_id address size data"
_OPTIONAL = ("cycle", "req_cycle")  # Cyclotron's own traces have no times
_IS_SOUND = " AND ".join(
    [
        *(f"typeof({name}) = 'integer'" for name in _ACCESSES.split()),
        "cluster_id BETWEEN 0 AND 255 AND core_id BETWEEN 0 AND 255 AND lane_id BETWEEN 0 AND 31",
        "req_cycle BETWEEN 0 AND 1 << 62 AND store IN (0, 1) AND size IN (1, 2, 4)",
    ]
)
_LANE_ACCESS = (
    f"lane_id, ({SHARED_BASE} * is_shared + (address & {WORD})) & {WORD & ~3}, "
    f"(((1 << size) - 1) << (address & 3)) & 15, (data << (8 * (address & 3))) & {WORD}"
)
_REQUEST = f"req_cycle, store, lane_id, address & {WORD}, size, data & {WORD}"
_AS_SENT = "ORDER BY req_cycle, is_shared, rowid"
_OPS = list(Op)
_LONGEST_VALUE = 1 << 20
_MOST_WAITING = 1 << 15
_OVERTAKING_CYCLES = 256  # by which one warp's store may be sent before another's that issued earlier


class _Row(NamedTuple):
    cycle: int
    is_store: int
    lane: int
    address: int
    size: int
    data: int
    access: LaneAccess


@lru_cache(maxsize=1 << 12)
def _lanes(text: str) -> Lanes:
    return [int(entry) & WORD for entry in text.split(",")]


class _Requests:
    """One core's rows of one table, handed out to the instructions that made them."""

    def __init__(self, rows: Iterator[_Row]) -> None:
        self._rows = rows
        self._waiting: dict[tuple[int, int, int], deque[_Row]] = {}
        self._count = 0
        self._read_to = -1
        self._swept_at = -1
        self.stray: _Row | None = None

    def _read(self, cycle: int) -> bool:
        if self._count >= _MOST_WAITING and cycle > self._swept_at + _OVERTAKING_CYCLES:
            self.sweep(cycle)
        if self._count >= _MOST_WAITING or (row := next(self._rows, None)) is None:
            return False
        self._waiting.setdefault((row.is_store, row.lane, row.address), deque()).append(row)
        self._count, self._read_to = self._count + 1, row.cycle
        return True

    def sweep(self, cycle: int) -> None:
        """No later instruction can have sent the rows before this cycle."""
        self._swept_at = cycle
        for row in sorted(row for rows in self._waiting.values() for row in rows if row.cycle < cycle):
            self._remove(row)
            self.stray = self.stray or (row if row.is_store else None)

    def finish(self) -> None:
        self.sweep(self._read_to + 1)
        self.stray = self.stray or next((row for row in self._rows if row.is_store), None)

    def _remove(self, row: _Row) -> _Row:
        rows = self._waiting[key := (row.is_store, row.lane, row.address)]
        rows.remove(row)
        if not rows:
            del self._waiting[key]
        self._count -= 1
        return row

    def take(self, cycle: int, is_store: bool, lane: int, address: int, data: int) -> _Row | None:
        first = None
        while True:
            for row in self._waiting.get((is_store, lane, address), ()):
                if row.cycle >= cycle:
                    if not is_store or (row.data ^ data) & (1 << 8 * row.size) - 1 == 0:
                        return self._remove(row)
                    first = first or row
            if (first and self._read_to > first.cycle + _OVERTAKING_CYCLES) or not self._read(cycle):
                return first and self._remove(first)

    def take_misdirected(self, cycles: set[int], is_store: bool, lane: int) -> _Row | None:
        """A lane's row with another address, sent with the rest of its instruction."""
        rows = (row for key, rows in self._waiting.items() if key[:2] == (is_store, lane) for row in rows)
        row = next((row for row in rows if row.cycle in cycles), None)
        return row and self._remove(row)


class MuonDatabase(RtlTrace):
    format = "muon-sqlite"
    is_muon = True
    position_name = "row"
    has_results = False

    def __init__(self, path: Path, file: Path) -> None:
        """`file` is the one at `path`, or a copy that is unpacked and has only whole pages."""
        super().__init__(path)
        self._file = file.resolve()

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        has_journal = Path(f"{self._file}-wal").exists()
        address = f"{self._file.as_uri()}?mode=ro{'' if has_journal else '&immutable=1'}"
        try:
            with closing(sqlite3.connect(address, uri=True)) as source:
                source.text_factory = lambda text: text.decode(errors="replace")
                source.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _LONGEST_VALUE)
                source.execute("PRAGMA writable_schema = ON")  # else a file that is cut short does not open
                source.execute("PRAGMA temp_store = FILE")
                yield source
        except sqlite3.Error as error:
            cure = "check that the file is whole, and that the folder for temporary files has room"
            raise SimtError(f"cannot read the SQLite trace: {error}", str(self.path), cure) from error

    def _query(self, source: sqlite3.Connection, table: str, wanted: str) -> str:
        """For these columns of a table's rows, in order."""
        columns = {column[1] for column in source.execute(f"PRAGMA table_info({table})")}
        names = wanted.split()
        if missing := [name for name in names if columns and name not in {"rowid", *columns, *_OPTIONAL}]:
            raise no_trace(self.path, f"its table '{table}' has no column '{missing[0]}'")
        listed = ", ".join(f"{name if name in {'rowid', *columns} else 0} AS {name}" for name in names)
        if not columns:
            return f"SELECT * FROM (SELECT {', '.join(f'0 AS {name}' for name in names)} WHERE 0)"
        return f"SELECT {listed} FROM {table} ORDER BY rowid"

    def _rows(self, source: sqlite3.Connection, query: str) -> Iterator[Any]:
        try:
            yield from source.execute(query)
        except sqlite3.DatabaseError:
            self.cut = "pages of the database are missing or damaged"

    def _accesses(self, source: sqlite3.Connection, wanted: str) -> str:
        """A query for the sound rows of both tables. SQLite sifts them many times faster than Python."""
        parts = []
        for is_shared, table in enumerate(("dmem", "smem")):
            rows = self._query(source, table, f"rowid {_ACCESSES}")
            count = f"SELECT total(NOT ({_IS_SOUND})) FROM"
            if not (damaged := list(self._rows(source, f"{count} ({rows})"))):
                rows += f" LIMIT {sum(1 for _ in self._rows(source, rows))}"
                damaged = source.execute(f"{count} ({rows})").fetchall()
            self.damaged += int(damaged[0][0])
            sound = f"FROM ({rows}) WHERE {_IS_SOUND if self.damaged else 'true'}"
            self.store_count += source.execute(f"SELECT count() {sound} AND store").fetchone()[0]
            parts.append(f"SELECT {is_shared} AS is_shared, * {sound} AND {wanted}")
        return " UNION ALL ".join(parts)

    def stores(self) -> Iterator[TracedStore]:
        with self._opened() as source:
            for (cycle,) in self._rows(source, self._query(source, "inst", "cycle")):
                self.instruction_count += 1
                self.cycles = max(self.cycles, cycle if isinstance(cycle, int) else 0)
            rows = self._accesses(source, "store")
            query = f"SELECT req_cycle, cluster_id, core_id, {_LANE_ACCESS} FROM ({rows}) {_AS_SENT}"
            sender: tuple[int, int, int] | None = None
            lanes: list[LaneAccess] = []
            for row in source.execute(query):
                if sender and (sender != row[:3] or row[3] <= lanes[-1][0]):
                    yield TracedStore(*sender, lanes[::-1])  # of lanes with one word, the lowest wins
                    lanes = []
                sender = row[:3]
                lanes.append(row[3:])
            if sender:
                self.cycles = max(self.cycles, sender[0])
                yield TracedStore(*sender, lanes[::-1])

    def instructions(self, decode: Decode) -> Iterator[Executed]:
        with self._opened() as source:
            source.execute(f"CREATE TEMP TABLE access AS {self._accesses(source, 'true')}")
            source.execute(
                "CREATE INDEX by_sender ON access (is_shared, cluster_id, core_id, req_cycle, rowid)"
            )
            query = f"SELECT {_REQUEST}, {_LANE_ACCESS} FROM access"
            query += f" WHERE (is_shared, cluster_id, core_id) = (?, ?, ?) {_AS_SENT}"
            requests = {
                sender: _Requests(_Row._make((*row[:6], row[6:])) for row in source.execute(query, sender))
                for sender in source.execute(
                    "SELECT DISTINCT is_shared, cluster_id, core_id FROM access"
                ).fetchall()
            }
            fields_at = cache(lambda pc: decode(pc)[["op", "imm", "variant"]].item())
            for row in self._rows(source, self._query(source, "inst", _ISSUES)):
                if executed := self._executed(row):
                    op, offset, variant = fields_at(executed.pc)
                    is_shared = variant == Variant.SHARED_SPACE
                    sent = requests.get((is_shared, executed.cluster, executed.core))
                    if sent and (op in LOADS or op in STORES):
                        _add_accesses(executed, sent, _OPS[op], offset)
                    yield executed
            for (is_shared, cluster, core), sent in requests.items():
                sent.finish()
                if (stray := sent.stray) and not self.stray_store:
                    self.stray_store = (
                        f"lane {stray.lane} of core {core} in cluster {cluster} stores {stray.data:#x} to "
                        f"{'shared address ' * is_shared}{stray.address:#x} in cycle {stray.cycle:,}"
                    )

    def _executed(self, row: tuple[Any, ...]) -> Executed | None:
        try:
            if set(map(type, row[:9])) != {int} or min(row[:7]) < 0 or row[5] > WORD:
                raise ValueError(row)
            operands = [
                _lanes(str(text)) if has else None for has, text in zip(row[7:9], row[9:], strict=True)
            ]
            self.lanes = self.lanes or len(_lanes(str(row[9])))
            if any(len(each) != self.lanes for each in operands if each):
                raise ValueError(row)
        except ValueError:
            self.damaged += 1
            return None
        self.instruction_count += 1
        executed = Executed(*row[:7])
        executed.operands = (*operands, None)
        return executed


def _add_accesses(executed: Executed, sent: _Requests, op: Op, offset: int) -> None:
    """Rows name no warp or PC, so they are found by the addresses that the instruction's operand gives."""
    bases, values, is_store = executed.operands[0], executed.operands[1], op in STORES
    if bases is None:
        return
    rows = {
        lane: sent.take(
            executed.cycle, is_store, lane, address + offset & WORD, values[lane] if values else 0
        )
        for lane, address in enumerate(bases)
        if executed.mask >> lane & 1
    }
    cycles = {row.cycle for row in rows.values() if row}
    found = [row or (cycles and sent.take_misdirected(cycles, is_store, lane)) for lane, row in rows.items()]
    executed.accesses = [row.access for row in found if row]
    if not is_store and all(found):
        words = {row.lane: loaded_value(op, row.data) for row in found if row}
        executed.result = [words.get(lane, 0) for lane in range(len(bases))]
