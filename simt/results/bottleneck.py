"""One sentence on what limits a run."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from simt.program import Program
from simt.results.records.measurements import Measurements
from simt.support.arrays import Array, Mask

_SATURATED = 0.75
_NEARLY_IDLE = 0.05
_WARPS_TO_FILL_FETCH = 6
_MANY_CONFLICTS = 2  # for each lane of the accesses that have any
_PARTS = {
    "fetch": "Instruction fetch",
    "alu": "The ALU",
    "fpu": "The FPU",
    "lsu": "The load/store unit",
    "sfu": "The SFU",
    "multiplier": "The integer multiplier",
    "divider": "The float divider",
    "exponential": "The exponential unit",
    "tensor": "The tensor unit",
    "dram": "DRAM",
    "array": "Gemmini's array",
    "dma_load": "Loading by DMA",
    "dma_store": "Storing by DMA",
}
WAITS = {
    "alu_result": "waiting for integer results",
    "fpu_result": "waiting for floating-point results",
    "tensor_result": "waiting for tensor results",
    "shared_load": "waiting for shared-memory loads",
    "global_load": "waiting for global loads",
    "gemmini": "waiting for Gemmini",
    "lsu_busy": "queueing for the load/store unit",
    "alu_busy": "queueing for the ALU",
    "tensor_busy": "queueing for the tensor unit",
    "fpu_busy": "queueing for the FPU",
    "sfu_busy": "queueing for the SFU",
    "fetch": "waiting for their next instruction",
    "instruction_miss": "waiting for instruction-cache misses",
    "branch": "waiting for branches to resolve",
    "warp_control": "held by CSR and SIMT instructions",
    "barrier": "at barriers",
    "fetch_backlog": "behind a backlog of fetch replies",
    "station_full": "shut out of a full reservation station",
    "other_warps": "waiting for their turn in the station",
    "multiplier_busy": "behind a multiply or divide that holds the issue register",
    "refused_request": "waiting for loads that the L0 cache refused",
    "store_reply": "waiting for the replies to earlier global stores",
    "fence": "at fences",
}
_REASONS = {
    "station_full": "; instructions that wait for a result keep their rows, which all warps share",
    "fetch_backlog": "; a miss left it, and it lasts while some warp fetches in every cycle",
    "refused_request": "; it refuses a miss when its miss entries, or the line's set, are busy",
    "store_reply": "; a warp has one global store under way at a time",
}


def describe_bottleneck(
    measured: Measurements, utilisation: Mapping[str, float], program: Program, core_cycles: int, spills: Mask
) -> str:
    """A part that is nearly always busy, or else the commonest wait; and where in the program that is."""
    by_cause = dict(zip(measured.causes, measured.cycles.T, strict=True))
    spent = {cause: int(cycles.sum()) for cause, cycles in by_cause.items()}
    waits = sorted((cause for cause in spent if cause != "issue" and spent[cause]), key=lambda c: -spent[c])
    if not waits:
        return ""
    # `gemmini` is the useful share of what `array` counts.
    part = max((name for name in utilisation if name != "gemmini"), key=lambda name: utilisation[name])
    if part in measured.workers and utilisation["fetch"] < _NEARLY_IDLE:  # the warps' own waits would mislead
        busy = f"{'array' if part == 'array' else 'DMA'} is busy for {utilisation[part]:.0%} of the run"
        return f"The cores do little but wait for Gemmini, whose {busy}."
    if utilisation[part] >= _SATURATED:
        place = "" if part in measured.workers else _place(measured, _work_of(measured, part), program)[0]
        return f"{_PARTS.get(part, part)} is the limit: busy for {utilisation[part]:.0%} of the run{place}."

    def share(cause: str) -> str:
        return f"{spent[cause] / sum(spent.values()):.0%} of their cycles {WAITS.get(cause, f'on {cause}')}"

    place, sites = _place(measured, by_cause[waits[0]], program)
    if waits[0] == "barrier" and len(waits) > 1:  # a symptom: the warps that they wait for have the cause
        return f"Running warps spend {share(waits[0])}{place}, and {share(waits[1])}."
    reason = _reason(measured, sites, spills, waits[0], sum(spent.values()) / core_cycles)
    return f"Running warps spend {share(waits[0])}{place}{reason}."


def _work_of(measured: Measurements, part: str) -> Array:
    work: Array = measured.executions if part == "fetch" else measured.cycles.sum(axis=1)
    if part in measured.units:
        work = measured.unit_cycles * (measured.unit == measured.units.index(part))
    return work


def _place(measured: Measurements, weights: Array, program: Program) -> tuple[str, Mask]:
    """The innermost stage with the most weight, and its sites. Outside all stages, the heaviest address."""
    names = [stages[-1] if stages else "" for stages in measured.scopes]
    by_stage: Counter[str] = Counter()
    for name, weight in zip(names, np.bincount(measured.scope, weights).tolist(), strict=False):
        by_stage[name] += int(weight)
    stage = by_stage.most_common(1)[0][0]
    sites = np.array([name == stage for name in names])[measured.scope]
    if stage:
        return f", above all in stage '{stage}'", sites
    pc = int(measured.pc[np.argmax(weights * sites)])
    return f", above all at {program.symbol_at(pc) or f'{pc:#010x}'}", sites


def _reason(measured: Measurements, sites: Mask, spills: Mask, cause: str, warps_per_core: float) -> str:
    reads, misses = int(measured.cache_reads[sites].sum()), int(measured.cache_misses[sites].sum())
    conflicts = int(measured.bank_conflicts[sites].sum())
    lanes = int(measured.lanes[sites & (measured.bank_conflicts > 0)].sum())
    if cause in ("shared_load", "lsu_busy") and conflicts > max(_MANY_CONFLICTS * lanes, reads):
        return f"; bank conflicts turn a lane down {conflicts / max(lanes, 1):.0f} times for each access"
    spilled = int(measured.cache_misses[sites & spills].sum())
    if cause in ("global_load", "lsu_busy") and 2 * spilled > misses:
        return f"; {spilled / misses:.0%} of {measured.data_cache} misses are spills to the stack"
    if cause in ("global_load", "lsu_busy") and misses:
        return f"; {misses / reads:.0%} of {measured.data_cache} reads miss"
    if cause in ("fetch", "branch") and warps_per_core < _WARPS_TO_FILL_FETCH:
        return f"; too few warps run to hide that: {warps_per_core:.1f} a core, on average"
    if cause == "fetch":
        return "; a core fetches only one a cycle, so fewer instructions would help"
    return _REASONS.get(cause, "")
