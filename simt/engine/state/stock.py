"""The values for which the clock has folded copies. A machine with any other value runs the general code.

They are those of the stock configs that save time as constants, and that people seldom vary.
"""

from simt.target.isa.choices import Leader

# Constants would gain these little, and copies of them would lengthen the first compile.
SHARED_PACKAGES = ("simt.engine.gemmini", "simt.engine.timing.gemmini", "simt.engine.observers.sanitizer")

_VORTEX_PIPELINE = {
    "is_muon": False,
    "lanes": 8,
    "all_lanes": 0xFF,
    "stride": 8,
    "instruction_bytes": 4,
    "rules.has_shared_space": False,
    "rules.leader": Leader.HIGHEST,
    "muon_defects.holds_lines": False,
    "log.capacity": 0,
    "jitter.is_on": False,
    "warp_count": 8,
    "vortex.buffer_mask": 31,
    "vortex.alu_blocks": 2,
    "vortex.alu_groups": 4,
    "vortex.lane_buffer": 2,
    "vortex.has_phantom_fences": True,
    "smem.aligned_lanes": 8,
}

VORTEX_VALUES = _VORTEX_PIPELINE | {
    "has_coalescer": False,
    "has_l2": False,
    "gemmini_count": 0,
    "vortex.has_tensor_unit": False,
    "vortex.has_wgmma": False,
    "vortex.fence_waits_for_stores": False,
    "smem.is_crossbar": True,
    "smem.row_words": 8,
}

CLUSTER_VALUES = _VORTEX_PIPELINE | {
    "has_coalescer": True,
    "has_l2": True,
    "vortex.has_tensor_unit": True,
    "vortex.fence_waits_for_stores": True,
    "smem.is_crossbar": False,
    "gmem.cycles": 0,
}

# The cluster of four cores that attention usually runs on. One that differs in these takes the copy above.
ONE_CLUSTER_VALUES = CLUSTER_VALUES | {
    "cluster_count": 1,
    "cores_per_cluster": 4,
    "core_count": 4,
    "is_profiled": True,
    "vortex.prefetches": False,
    "vortex.has_wgmma": False,
    "vortex.buffer_depth": 32,
    "vortex.fpu_slots": 8,
    "vortex.lsu_queue": 32,
    "vortex.lsu_loads": 32,
    "smem.row_words": 8,
    "smem.cycles": 2,
    "smem.responses": 32,
    "gmem.merge_cycles": 2,
    "gmem.responses": 8,
    "system_bus.beat_shift": 5,
    "system_bus.tile_shift": 3,
    "l2.ways": 8,
    "l2.line_shift": 6,
    "l2.beat_shift": 5,
    "l2.includes_l1": False,
    "l2.entry_count": 20,
}

UNPROFILED_VALUES = ONE_CLUSTER_VALUES | {"is_profiled": False}  # or --no-profile would be the slower
