"""Every config key, and the rules that tie keys together. `configs/radiance.toml` sets them all."""

from simt.target.defects import DEFECTS
from simt.target.formats import FORMATS
from simt.target.keys import Choice, Flag, Integer, Key, Rule


def _cache_keys(name: str, what: str) -> dict[str, Key]:
    return {
        f"{name}.size_kib": Integer(1, 1024, f"Each core's {what} cache", power_of_two=True),
        f"{name}.line_bytes": Integer(16, 128, "Line size", power_of_two=True),
        f"{name}.ways": Integer(1, 16, "Associativity", power_of_two=True),
        f"{name}.miss_entries": Integer(1, 32, "Misses in flight: requests in each bank, or Muon's lines"),
        f"{name}.port_queue": Integer(1, 24, "Requests that can wait for the level below"),
        f"{name}.port_cycles": Integer(0, 1000, "Register stages to the bus and back"),
    }


KEYS: dict[str, Key] = {
    "isa": Choice(("vortex", "muon"), "The core: its instruction set and SIMT rules"),
    "clusters": Integer(1, 16, "Clusters"),
    "cores": Integer(1, 16, "Cores in each cluster"),
    "warps": Integer(1, 32, "Warps in each core"),
    "lanes": Integer(1, 32, "Lanes in each warp"),
    "clock_mhz": Integer(10, 10_000, "The clock of the cores and buses, which matters only against DRAM's"),
    "fetch.buffer": Integer(1, 64, "Entries in each warp's instruction buffer, which its fetch can fill"),
    "station.rows": Integer(1, 64, "Instructions that can wait in Muon's station, for all warps together"),
    "station.operand_slots": Integer(1, 64, "Instructions that can hold operands that they have read"),
    "station.readers": Integer(3, 192, "Reads that can be pending on one register"),
    "alu.blocks": Integer(1, 32, "ALUs, each serving every nth warp", power_of_two=True),
    "alu.multiply_stages": Integer(
        1, 40, "Pipeline depth of multiply and divide; on Muon, a multiply's cycles"
    ),
    "fpu.slots": Integer(1, 32, "Float operations in flight"),
    "fpu.lanes": Integer(1, 32, "fp32 lanes that it takes in a cycle; twice as many of bf16"),
    "fpu.divide_lanes": Integer(1, 32, "The same for divide and square root"),
    "fpu.exp_lanes": Integer(1, 32, "Lanes that Muon's exponential takes in a cycle"),
    "fpu.exp_stages": Integer(1, 32, "Depth of that exponential"),
    "fpu.simple_stages": Integer(1, 32, "Depth of min, max, compare, sign and move"),
    "fpu.arithmetic_stages": Integer(1, 32, "Depth of add, multiply and fused multiply-add"),
    "fpu.convert_stages": Integer(1, 32, "Depth of conversions"),
    "fpu.divider": Choice(("ieee", "fpnew"), "Quotients and roots: correctly rounded, or as FPnew's"),
    "fpu.divide_stages": Integer(1, 32, "Depth of divide; on Muon, the cycles of one group of fp32 lanes"),
    "fpu.sqrt_stages": Integer(1, 32, "The same for square root"),
    "fpu.divide_interval_cycles": Integer(1, 16, "Least time between two divides or square roots"),
    "sfu.lanes": Integer(1, 32, "Lanes that the CSR and warp-control unit takes at a time"),
    "tensor.style": Choice(("none", "hmma", "wgmma"), "Tensor core: none, Volta-style or Hopper-style"),
    "tensor.input": Choice(("fp32", "fp16"), "The type of A and B; accumulators are always fp32"),
    "tensor.fp16_rounding": Choice(("fp16", "fp32"), "What products of fp16 inputs and their sums round to"),
    "tensor.stages": Integer(1, 16, "Depth of a dot-product pipeline"),
    "barrier.scope": Choice(("cluster", "core"), "Which warps a barrier joins"),
    "barrier.ids": Integer(1, 32, "Barriers; higher ids wrap round", power_of_two=True),
    "barrier.release_cycles": Integer(
        1, 40, "From the last arrival's execution until the warps are released"
    ),
    "lsu.queue": Integer(1, 64, "Instructions in the request queue; on Muon, in each of a warp's four"),
    "lsu.loads": Integer(1, 64, "Loads in flight"),
    "lsu.address_slots": Integer(1, 64, "Loads and stores that can wait to be sent, on Muon"),
    "lsu.store_slots": Integer(1, 64, "Stores among them"),
    "lsu.lane_buffer": Integer(1, 8, "Requests that each lane's port holds"),
    "lsu.fence_waits_for_stores": Flag("A fence also waits until earlier stores have been taken"),
    "lsu.phantom_fences": Flag("As in the RTL, an idle LSU mistakes some of warp 0's operations for fences"),
    "smem.scope": Choice(("cluster", "core"), "One memory for the cluster, or one for each core"),
    "smem.size_kib": Integer(1, 4096, "Size of each shared memory"),
    "smem.window_kib": Integer(1, 8192, "Addresses from 0xff000000 that bypass the L1", power_of_two=True),
    "smem.banks": Integer(1, 32, "Banks, each a contiguous range", power_of_two=True),
    "smem.row_words": Integer(1, 32, "Words in a row of a bank, each with its own ports", power_of_two=True),
    "smem.unaligned": Choice(
        ("one-word", "one-core", "crossbar"), "What lanes that miss their own sub-bank can move in a cycle"
    ),
    "smem.arbiter": Choice(("priority", "round-robin"), "How a bank chooses among aligned requests"),
    "smem.latency_cycles": Integer(1, 16, "From a bank taking a read until the LSU has the word"),
    "smem.response_queue": Integer(1, 32, "Words that can be on their way to each lane"),
    "smem.device_cycles": Integer(1, 24, "The same for Gemmini's registers; the print buffer takes 2 more"),
    "gemmini.units": Integer(
        0, 4, "Matrix units in each cluster, if the window has room for their registers"
    ),
    "gemmini.dim": Integer(4, 32, "Edge of the systolic array", power_of_two=True),
    "gemmini.second_dim": Integer(0, 32, "The same in the other units; 0 for alike", power_of_two=True),
    "gemmini.element": Choice(("fp32", "fp16"), "Type of the operands"),
    "gemmini.partial_sum": Choice(("fp32", "fp16"), "Type to which the array rounds each step"),
    "gemmini.accumulator": Choice(("fp32", "fp16"), "Type that the accumulator holds"),
    "gemmini.accumulator_kib": Integer(1, 1024, "Size of each unit's accumulator", power_of_two=True),
    "gemmini.cisc_generation": Integer(1, 3, "Encoding of the commands sent through CSR 0xacc"),
    "gemmini.tile_m": Integer(4, 1024, "Rows of A and C in those commands", power_of_two=True),
    "gemmini.tile_n": Integer(4, 1024, "Columns of B and C in those commands", power_of_two=True),
    "gemmini.tile_k": Integer(4, 1024, "Columns of A in those commands", power_of_two=True),
    "gemmini.dma_requests": Integer(1, 64, "Reads that the DMA can have in flight, and as many writes"),
    "coalescer.merged_loads": Integer(0, 64, "Merged loads in flight; 0 for no coalescer"),
    "coalescer.merge_cycles": Integer(0, 8, "Extra latency of a merged load"),
    **_cache_keys("l1i", "instruction"),
    **_cache_keys("l1d", "data"),
    "l1d.banks": Integer(1, 32, "Banks, interleaved by line", power_of_two=True),
    "l1d.sets_overlap_banks": Flag("The bank bits are also set bits, so each bank reaches few of its sets"),
    "l1d.response_cycles": Integer(0, 16, "From a bank's answer to the LSU; the coalescer's are 2 of them"),
    "l1d.response_queue": Integer(1, 20, "Words that can be on their way to each lane"),
    "bus.width_bytes": Integer(4, 128, "Bytes that the system bus moves in a cycle", power_of_two=True),
    "bus.arbiter_cycles": Integer(0, 1000, "Extra latency when several cores share the bus"),
    "cluster_cache.size_kib": Integer(
        0, 4096, "A cache between a cluster's cores and the L2 (Muon's L1), or 0"
    ),
    "cluster_cache.line_bytes": Integer(16, 128, "Line size", power_of_two=True),
    "cluster_cache.ways": Integer(1, 32, "Associativity", power_of_two=True),
    "cluster_cache.miss_entries": Integer(1, 32, "Lines that it can be fetching, on Muon"),
    "cluster_cache.hit_cycles": Integer(1, 1000, "Time to look a line up"),
    "l2.size_kib": Integer(0, 65536, "The L2 that all clusters share; 0 for none"),
    "l2.line_bytes": Integer(16, 128, "Line size", power_of_two=True),
    "l2.ways": Integer(1, 32, "Associativity", power_of_two=True),
    "l2.hit_cycles": Integer(1, 1000, "From its accepting a read that hits to the answer; 4 at least"),
    "l2.miss_entries": Integer(1, 1024, "Entries, each serving one set's hits and misses"),
    "l2.data_arrays": Integer(1, 32, "Arrays of one port, interleaved by the bus's width", power_of_two=True),
    "dram.width_bytes": Integer(4, 128, "Bytes that reach the L2 in a cycle", power_of_two=True),
    "dram.model": Choice(
        ("unlimited", "channels", "free-writes", "ddr3"),
        "A fixed latency alone, with channels, or with channels that only reads use; or a DDR3 part",
    ),
    "dram.latency_cycles": Integer(1, 100_000, "From a read's request to its first beat, on an idle memory"),
    "dram.channels": Integer(1, 64, "Channels, interleaved by the L2's line"),
    "dram.line_cycles": Integer(1, 1000, "Time for which a line occupies its channel"),
    "dram.clock_mhz": Integer(100, 10_000, "The DDR3 part's clock, in which the times below are counted"),
    "dram.banks": Integer(1, 32, "Banks of each channel, interleaved by 64 bytes", power_of_two=True),
    "dram.row_kib": Integer(1, 64, "Size of a bank's row", power_of_two=True),
    "dram.row_accesses": Integer(1, 1024, "Accesses after which the controller closes a row"),
    "dram.t_rcd_clocks": Integer(1, 1000, "From opening a row to reading it"),
    "dram.t_rp_clocks": Integer(1, 1000, "From closing a row to opening the next"),
    "dram.t_ras_clocks": Integer(1, 1000, "Least time for which a row is open"),
    "dram.t_refi_clocks": Integer(2000, 1_000_000, "Time between refreshes"),
    "dram.t_rfc_clocks": Integer(0, 1000, "Time that a refresh takes"),
    **{f"defects.{name}": Flag(defect.doc) for name, defect in DEFECTS.items()},
}


def _is_power_of_two(number: int) -> bool:
    return number > 0 and number & (number - 1) == 0


RULES: list[Rule] = [
    Rule(
        ("isa", "tensor.style", "gemmini.units"),
        lambda isa, style, units: isa != "muon" or (style == "none" and units == 0),
        "Muon has no tensor core, and no matrix unit but its own MX one (start from --config muon)",
    ),
    Rule(
        ("isa", "smem.scope", "barrier.scope"),
        lambda isa, smem, barrier: isa != "muon" or smem == barrier == "cluster",
        "Muon's shared memory and barriers belong to the cluster",
    ),
    Rule(
        ("isa", "smem.size_kib", "smem.window_kib"),
        lambda isa, size, window: isa != "muon" or (size <= 256 and window == 512),
        "Muon's address map has room for 256 KiB of shared memory, and needs a window of 512",
    ),
    Rule(("gemmini.second_dim",), lambda dim: dim == 0 or dim >= 4, "an array is at least 4 x 4"),
    Rule(
        ("gemmini.element", "gemmini.partial_sum", "gemmini.accumulator"),
        lambda element, partial, total: FORMATS[element].bits <= FORMATS[partial].bits <= FORMATS[total].bits,
        "no type can be narrower than the one before it",
    ),
    Rule(
        ("tensor.style", "tensor.input", "smem.scope", "smem.row_words"),
        lambda style, kind, scope, words: (
            style != "wgmma" or (kind == "fp16" and scope == "cluster" and words >= 8)
        ),
        "wgmma needs fp16 inputs, and a cluster's shared memory with rows of at least 8 words",
    ),
    Rule(
        ("smem.size_kib", "smem.window_kib"),
        lambda size, window: size <= window,
        "shared memory must fit in its window",
    ),
    Rule(
        ("smem.banks", "smem.row_words"),
        lambda banks, words: banks * words <= 256,
        "shared memory can have at most 256 sub-banks",
    ),
    Rule(
        ("l1i.size_kib", "l1i.line_bytes", "l1i.ways"),
        lambda size, line, ways: size * 1024 >= line * ways,
        "the cache must hold at least one set",
    ),
    Rule(
        ("l1d.size_kib", "l1d.line_bytes", "l1d.ways", "l1d.banks"),
        lambda size, line, ways, banks: size * 1024 >= line * ways * banks,
        "each bank must hold at least one set",
    ),
    *(
        Rule(
            (f"{name}.size_kib", f"{name}.line_bytes", f"{name}.ways"),
            lambda size, line, ways: size == 0 or (_is_power_of_two(size) and size * 1024 >= line * ways),
            f"{title}'s size must be 0, or a power of two that holds at least one set",
        )
        for name, title in (("cluster_cache", "the cluster cache"), ("l2", "the L2"))
    ),
]
