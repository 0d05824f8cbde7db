"""A run's floating-point operations and bytes, against the most that its machine can do."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from simt.results.records.measurements import Measurements
from simt.results.records.sampling import ABOUT
from simt.target import peaks

_NEAR = 0.5


@dataclass(frozen=True, kw_only=True)
class Ceiling:
    """A unit, counted in operations, or a memory, counted in bytes. What the run cannot tell is None."""

    name: str
    title: str
    amount: int | None
    rate: float | None  # for each cycle of the run
    peak: float | None  # the most in a cycle, for this run's mix of types, or of reads and writes

    @property
    def share(self) -> float | None:
        """Of the run's cycles, that this part would need by itself."""
        return None if self.rate is None or self.peak is None else self.rate / self.peak


@dataclass(frozen=True, kw_only=True)
class Roofline:
    """What `Profile.roofline` gives."""

    compute: Sequence[Ceiling]  # each kind of unit that the machine has
    memory: Sequence[Ceiling]  # DRAM, then shared memory
    notes: Sequence[str] = ()  # why a figure is None
    is_estimate: bool = False  # its rates are, in a sampled run

    @property
    def operations(self) -> int:
        return sum(unit.amount or 0 for unit in self.compute)

    @property
    def rate(self) -> float:
        """Operations a cycle."""
        return sum(unit.rate or 0 for unit in self.compute)

    @property
    def peak(self) -> float:
        """The rate at which the busiest unit would never rest."""
        busiest = max(unit.share or 0 for unit in self.compute)
        return self.rate / busiest if busiest else max(unit.peak or 0 for unit in self.compute)

    def intensity(self, memory: Ceiling) -> float | None:
        """Operations for each byte of this memory."""
        return self.operations / memory.amount if memory.amount else None

    @property
    def bound(self) -> Ceiling | None:
        """The ceiling that the run is nearest to. None if one is unknown, since it might be that."""
        ceilings = [*self.compute, *self.memory]
        if any(ceiling.share is None for ceiling in ceilings):
            return None
        return max(ceilings, key=lambda ceiling: ceiling.share or 0)

    def __str__(self) -> str:
        if (bound := self.bound) is None:
            return f"What bounds the run is not known: {'; '.join(self.notes)}."
        share = f"{ABOUT * self.is_estimate}{bound.share or 0:.1%}"
        if (bound.share or 0) >= _NEAR:
            return f"The run is bound by {bound.title}: it reaches {share} of that ceiling."
        nearest = f"The lowest ceiling is that of {bound.title}, but the run reaches only {share} of it"
        return f"{nearest}: most of its time goes to other instructions and to waits."


class _Unknown(Exception):
    """The run's counters do not settle a figure."""


def roofline_of(
    measured: Measurements, counters: Mapping[str, Any], cycles: int, config: Mapping[str, Any]
) -> Roofline:
    notes: list[str] = []

    def ceiling(name: str, title: str, count: Callable[[], int], most: Callable[[], float]) -> Ceiling:
        amount = peak = None
        try:
            amount = count()
            peak = most()
        except KeyError as error:
            notes.append(f"the run does not record {error}, which the ceiling of {title} needs")
        except _Unknown as error:
            notes.append(str(error))
        rate = None if amount is None else amount / max(cycles, 1)
        return Ceiling(name=name, title=title, amount=amount, rate=rate, peak=peak)

    work = _RunWork(measured, counters, config)
    array = ("mx", "the MX unit") if measured.is_muon else ("gemmini", "Gemmini")
    compute = [
        ceiling("fpu", "the FPU", lambda: sum(work.fpu_operations()), work.fpu_peak),
        ceiling("tensor", "the tensor cores", lambda: 2 * counters["tensor_macs"], work.tensor_peak),
        ceiling(*array, work.array_operations, work.array_peak),
    ]
    memory = [
        ceiling("dram", "DRAM", work.dram_bytes, work.dram_peak),
        ceiling("smem", "shared memory", work.shared_bytes, work.shared_peak),
    ]
    return Roofline(compute=[unit for unit in compute if unit.peak != 0], memory=memory, notes=notes)


@dataclass(frozen=True)
class _RunWork:
    measured: Measurements
    counters: Mapping[str, Any]
    config: Mapping[str, Any]

    def fpu_operations(self) -> tuple[int, int]:
        """In fp32, and in bf16."""
        from simt.target.isa import isa_for
        from simt.target.isa.micro_op import Variant
        from simt.target.isa.ops import Kind, Op

        measured, isa = self.measured, isa_for(self.config)
        if measured.executions[(measured.pc == 0) & (measured.word == 0)].any():
            raise _Unknown("the profile had no room to tell all instructions apart")
        micro_ops = isa.decode(measured.word.astype(f"<u{isa.instruction_bytes}").tobytes())
        is_counted = (micro_ops["kind"] == Kind.FLOAT_ARITHMETIC) & ~measured.is_implied_join
        each = np.where(np.isin(micro_ops["op"], [Op.FADD, Op.FSUB, Op.FMUL]), 1, 2)
        operations, is_bf16 = measured.lanes * each * is_counted, micro_ops["variant"] == Variant.BF16
        return int(operations[~is_bf16].sum()), int(operations[is_bf16].sum())

    def fpu_peak(self) -> float:
        fp32, bf16 = self.fpu_operations()
        wide, narrow = (2 * peaks.fpu_macs(self.config, is_bf16=each) for each in (False, True))
        return (fp32 + bf16) / (fp32 / wide + bf16 / narrow) if bf16 else wide

    def tensor_peak(self) -> float:
        return 2.0 * peaks.tensor_macs(self.config)

    def array_operations(self) -> int:
        return 2 * int(self.counters["gemmini"]["macs"]) if "gemmini" in self.counters else 0

    def array_peak(self) -> float:
        macs = peaks.array_macs(self.config)
        is_narrow = (
            self.measured.is_muon and self.counters.get("gemmini", {}).get("peak_macs_per_cycle", 0) > macs
        )
        return 2.0 * macs * (peaks.MX_NARROW_SPEEDUP if is_narrow else 1)

    def _line_bytes(self) -> int:
        config = self.config
        if config["l2.size_kib"]:
            return int(config["l2.line_bytes"])
        line: int = config["l1d.line_bytes"]
        if line != config["l1i.line_bytes"] or line > config["bus.width_bytes"] or "gemmini" in self.counters:
            raise _Unknown(
                "with no L2, this run's requests to DRAM differ in size, and only their number is kept"
            )
        return line

    def dram_bytes(self) -> int:
        return self._line_bytes() * int(self.counters["dram"]["reads"] + self.counters["dram"]["writes"])

    def dram_peak(self) -> float:
        counts = self.counters["dram"]
        return peaks.dram_bytes(
            self.config, self._line_bytes(), _read_share(counts["reads"], counts["writes"])
        )

    def shared_bytes(self) -> int:
        return int(self.counters["smem"]["bytes_read"] + self.counters["smem"]["bytes_written"])

    def shared_peak(self) -> float:
        counts = self.counters["smem"]
        has_wgmma = self.config["tensor.style"] == "wgmma" and self.counters["tensor_macs"]
        read_share = _read_share(counts["bytes_read"], counts["bytes_written"])
        return peaks.shared_bytes(
            self.config, read_share, lanes_only=not (has_wgmma or "gemmini" in self.counters)
        )


def _read_share(reads: int, writes: int) -> float:
    return reads / (reads + writes) if writes else 1.0
