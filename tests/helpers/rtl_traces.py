"""Two traces that the RTL wrote, and a recorder that writes a run of simt's in the same formats."""

import gzip
import sqlite3
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

from simt.engine.host.observer import Observer
from simt.engine.host.probes.warps import warp_registers
from simt.engine.state.codes import HostCall, PipeStage
from simt.launch.options import read_options
from simt.runner.preparing import prepare
from simt.runner.sessions import loaded_session
from simt.target.isa.micro_op import Variant
from simt.target.isa.ops import Kind, Op
from tests.engine.timing.timeline import EventRecorder

SAMPLES = Path(__file__).with_name("rtl_samples")
TILES_LOG = gzip.decompress((SAMPLES / "tiles.log.gz").read_bytes()).decode()
_SIZES = {Op.SB: 1, Op.LB: 1, Op.LBU: 1, Op.SH: 2, Op.LH: 2, Op.LHU: 2, Op.SW: 4, Op.LW: 4}


def write(folder, text, name="rtl.log"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / name


def exchange_database(folder, *statements):
    """The sample, changed by some SQL."""
    path = write(folder, gzip.decompress((SAMPLES / "exchange.sqlite.gz").read_bytes()), "rtl.sqlite")
    with closing(sqlite3.connect(path)) as database:
        database.executescript(";".join(["PRAGMA synchronous = OFF", *statements]))
    return path


def _braces(words):
    return "{" + ", ".join(word if isinstance(word, str) else hex(word) for word in reversed(words)) + "}"


def store_line(time, lanes, core=0, number=0, kind="core"):
    """`lanes` has a byte address, the byte enables and a word for each valid lane."""
    columns = zip(*(lanes.get(lane, (0, 15, 0xBAD)) for lane in range(8)), strict=True)
    addresses, enables, words = columns
    return (
        f"{time:20}: core{core}-lsu-memsched-{kind}-req-wr: valid={sum(1 << lane for lane in lanes):08b}, "
        f"addr={_braces([address >> 2 for address in addresses])}, byteen={_braces(enables)}, "
        f"data={_braces(words)}, tag=0x0 (#{number})\n"
    )


class _Recorder(Observer):
    def __init__(self, parts):
        self._parts, self.instructions, self._serials = parts, [], Counter()
        self._loads = {}
        parts.machine.is_observed = parts.machine.tracer.is_following = True

    def servers(self):
        return {HostCall.FOLLOW: self._see}

    def _see(self, number, is_done):
        machine, decoder = self._parts.machine, self._parts.decoder
        core, index = divmod(number, machine.warp_count)
        warp = machine.cores[core].warps[index]
        registers = warp_registers(machine, warp, len(decoder.isa.registers))
        if is_done:
            self.instructions[-1].result = registers[self.instructions[-1].rd].tolist()
            return
        micro_op = decoder.micro_op_at(warp.pc)
        one = SimpleNamespace(**{name: int(micro_op[name]) for name in micro_op.dtype.names})
        one.core, one.warp, one.pc, one.mask, one.cycle = core, index, warp.pc, warp.mask, machine.cycle
        one.word, one.serial = decoder.word_at(warp.pc), self._serials[number]
        one.operands = registers[[one.rs1, one.rs2, one.rs3]].tolist()
        one.lanes = [lane for lane in range(machine.lanes) if one.mask >> lane & 1]
        for register in (one.rs1, one.rs2):
            if load := self._loads.pop((number, register), None):  # Gemmini answers a poll after its issue
                load.result = registers[register].tolist()
        self._loads[number, one.rd] = one if one.kind == Kind.LOAD else None
        self._serials[number] += 1
        self.instructions.append(one)


def record(kernel, path, **keywords):
    """Run a kernel, timed, and write the trace that its machine's RTL would."""
    wanted, options = read_options(**keywords)
    job = prepare(kernel, wanted)
    with loaded_session(job, job.program, options, None) as session:
        instructions = session.attach(_Recorder).instructions
        batches = session.attach(EventRecorder).batches
        assert session.finish().status == "ok"
    if job.config["isa"] == "muon":
        events = (
            event
            for batch in batches
            for event in batch[["core", "warp", "serial", "stage", "cycle"]].tolist()
        )
        _write_database(path, instructions, {event[:4]: event[4] for event in events}, job.config["cores"])
    else:
        path.write_text("".join(_log_lines(instructions)))
    return path


def _log_lines(instructions):
    places, passes = defaultdict(dict), Counter()
    for one in instructions:
        warp, time = 8 * one.core + one.warp, 5 * one.cycle // 2
        number = (
            passes[warp, one.pc] % 4096 << 32
            | warp << 16
            | places[warp].setdefault(one.pc, len(places[warp]))
        )
        passes[warp, one.pc] += 1
        unit = ("LSU", "ALU", "?", "FPU", "SFU")[one.unit]
        head, place = f"{time:20}: core{one.core}", f"wid={one.warp}, PC={one.pc:#x}"
        state = f"tmask={one.mask:08b}, wb={int(one.rd != 0)}, rd={one.rd}"
        operands = ", ".join(f"rs{n + 1}_data={_braces(words)}" for n, words in enumerate(one.operands))
        yield f"{head}-decode: {place}, instr={one.word:#x}, ex={unit}, op=?, {state}, rs1=0 (#{number})\n"
        yield f"{head}-issue: {place}, ex={unit}, mod=0, {state}, {operands} (#{number})\n"
        if one.kind == Kind.STORE:
            addresses = {lane: one.operands[0][lane] + one.imm & 0xFFFFFFFF for lane in one.lanes}
            lanes = {
                lane: (
                    at,
                    (1 << _SIZES[one.op]) - 1 << at % 4,
                    one.operands[1][lane] << at % 4 * 8 & 0xFFFFFFFF,
                )
                for lane, at in addresses.items()
            }
            yield store_line(time, lanes, one.core, number)
        result = f"sop=1, eop=1, data={_braces(one.result)}"
        yield f"{head}-commit: {place}, ex={unit}, {state}, {result} (#{number})\n"
    for core in sorted({one.core for one in instructions}):
        yield f"---------------- core {core} has no more active warps ----------------\n"


def _write_database(path, instructions, times, cores):
    rows = {"inst": [], "dmem": [], "smem": []}
    for one in instructions:
        if one.op == Op.JOIN:
            continue
        issue, send = (
            times.get((one.core, one.warp, one.serial, stage)) for stage in (PipeStage.ISSUE, PipeStage.SEND)
        )
        first, second = (",".join(map(str, words)) for words in one.operands[:2])
        core = divmod(one.core, cores)
        rows["inst"].append(
            (*core, issue, one.warp, one.pc, one.mask, 1, 0, first, int(one.rs2 != 0), 0, second)
        )
        for lane in one.lanes if one.op in _SIZES else ():
            is_store, size = int(one.kind == Kind.STORE), _SIZES[one.op]
            data = (one.operands[1] if is_store else one.result)[lane] % (1 << 8 * size)
            address = one.operands[0][lane] + one.imm & 0xFFFFFFFF
            table = "smem" if one.variant == Variant.SHARED_SPACE else "dmem"
            rows[table].append((*core, lane, send or issue, 0, is_store, address, size, data))
    exchange_database(path.parent, *(f"DELETE FROM {table}" for table in rows)).replace(path)
    with closing(sqlite3.connect(path)) as database, database:
        for table, found in rows.items():
            found.sort(key=lambda row: row[2 if table == "inst" else 3])
            marks = ", ?" * (12 if table == "inst" else 9)
            database.executemany(f"INSERT INTO {table} VALUES (NULL{marks})", found)
