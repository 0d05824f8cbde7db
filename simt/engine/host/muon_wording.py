"""What reports say on Muon: the kind, the cause and the cure."""

from simt.engine.state.sanitizer import Topic

_LET_OUT = "fence after each line that is written, or push the lines out by loading as much as the L0 holds"
_ONE_FENCE = "meet at a barrier, let one warp of the core fence, and meet again"

MUON_FINDINGS = {
    Topic.RACE: (
        "race",
        "nothing orders a {earlier} and a {access} of {where}",
        "{ordering}",
    ),
    Topic.STALE_READ: (
        "stale",
        "this core's L0 may hold a copy of {where} from before the write",
        "L0s are not coherent: after the writer's fence, the reading core needs a fence of its own",
    ),
    Topic.STALE_POLL: (
        "stale",
        "this loop polls {where} in its core's L0, which a write from another core never reaches",
        "keep the flag in shared memory, or fence on each trip",
    ),
    Topic.UNFLUSHED_STORE: (
        "stale",
        "the write to {where} is still in its own core's L0, so another core reads the old value",
        "put a fence after the write, then a barrier, then a fence in the reading core",
    ),
    Topic.UNFLUSHED_FLAG: (
        "stale",
        "a flag in the line at {where} stays in its writer's L0, so the loop that polls it never ends",
        "put a fence after the write, or keep the flag in shared memory",
    ),
    Topic.UNFLUSHED_OUTPUT: (
        "store-at-exit",
        "the run ends with {where} still in a core's L0, where the host does not see it",
        "end with a fence",
    ),
    Topic.FALSE_SHARING: (
        "false-sharing",
        "two cores write the line of {where}; each writes back the whole line, and wipes out the other's",
        "give each core whole lines, or let them take turns, each with a fence before and after",
    ),
    Topic.SKIPPED_LINE: (
        "fence-skips-lines",
        "the flush skips the dirty line of {where}, so another core reads the old value",
        _LET_OUT,
    ),
    Topic.SKIPPED_OUTPUT: (
        "fence-skips-lines",
        "the core's last flush skips the dirty line of {where}, which never reaches memory",
        _LET_OUT,
    ),
    Topic.BARRIER_OVERTAKES: (
        "barrier-overtakes",
        "a barrier or spawn waits for no access, so this {access} of {where} overtakes the {earlier}",
        "{ordering}",
    ),
    Topic.LANE_OVERTAKES: (
        "lane-order",
        "behind a bank conflict, this {access} of {where} can overtake another lane's {earlier}",
        "put {shared_fence} between them",
    ),
    Topic.ACCESS_DURING_FENCE: (
        "access-during-fence",
        "another warp's global access can reach the L0 during a fence, which hangs the core",
        _ONE_FENCE,
    ),
    Topic.FETCH_DURING_FENCE: (
        "fetch-during-fence-i",
        "another warp can fetch during a fence.i, which hangs the core",
        "run fence.i while no other warp of the core is running",
    ),
    Topic.TWO_FENCES: (
        "two-fences",
        "two warps of a core can have a fence under way at once, and then one of them never resumes",
        _ONE_FENCE,
    ),
    Topic.ACCESS_AT_EXIT: (
        "store-at-exit",
        "a global {earlier} can be on its way when its core goes idle, and then the L0's stores are lost",
        "end with a barrier, and then a fence by one warp of each core",
    ),
    Topic.UNWRITTEN_REGISTER: (
        "unwritten-register",
        "a value from a lane of a register that was never written is used; on the hardware it is junk",
        "write the register first, in every lane that reads it",
    ),
    Topic.WIDENING: (
        "widening",
        "a conversion from bf16 takes its operand from another lane's register",
        "shift the bf16 left by 16 bits, which makes it an fp32",
    ),
    Topic.DIVIDER_ROUNDING: (
        "divider-rounding",
        "the divider ignores frm, swaps rup with rdn and takes rmm for rtz, which changes this result",
        "give rne or rtz in the instruction",
    ),
    Topic.EXP_OVERFLOW: (
        "exp-overflow",
        "the exponential of a finite number below -256 wraps round: e^-336 is infinity, and e^-1e30 is 1",
        "mask with minus infinity, or clamp the operand with fmax.h",
    ),
    Topic.MX_SCALE_WRITERS: (
        "race",
        "nothing orders two warps' writes of scales, and the MX unit joins words as they arrive",
        "let one lane write all the scales, or put {barrier} between the two writers",
    ),
    Topic.MX_WINDOW_WRITERS: (
        "race",
        "nothing orders two warps' stores to the requantizer's window, which pairs stores as they arrive",
        "let one warp feed the window, or put {barrier} between the two",
    ),
    Topic.MX_BUFFER_IN_USE: (
        "race",
        "scales or tables are overwritten by a warp that does not know a loop which reads them to have ended",
        "write the other scale buffer, or wait until the unit is not busy and then pass {barrier}",
    ),
    Topic.MX_LATE_BUFFER: (
        "race",
        "nothing orders another warp's write of scales or tables before the loop that reads them",
        "put {barrier} between the write and the loop's command",
    ),
    Topic.MX_LATE_TABLE: (
        "race",
        "nothing orders another warp's write of a table before the last word, which puts its set in force",
        "let one warp write the set, or put {barrier} before its last word",
    ),
}

# What a report calls each of its accesses, where that is not "read" or "write".
MUON_STEPS = {
    Topic.SKIPPED_OUTPUT: ("", "flush"),
    Topic.UNFLUSHED_OUTPUT: ("",),
    Topic.ACCESS_DURING_FENCE: ("fence", ""),
    Topic.FETCH_DURING_FENCE: ("fence.i", "fetch"),
    Topic.TWO_FENCES: ("first fence", "second fence"),
    Topic.ACCESS_AT_EXIT: ("", "exit"),
    Topic.UNWRITTEN_REGISTER: ("read", "use"),
    Topic.WIDENING: ("conversion",),
    Topic.DIVIDER_ROUNDING: ("operation",),
    Topic.EXP_OVERFLOW: ("exponential",),
    **{topic: ("", "") for topic in Topic if topic.name.startswith("MX_")},
}

OVERLAPS = {
    Topic.CONVERT_OVERLAP: (
        "convert-overlap",
        "a conversion to bf16 and an fp32 operation overlap in the FPU; on the RTL the earlier one is wrong",
    ),
    Topic.MIXED_HALVES: (
        "mixed-halves",
        "a result is held up with two kinds of fp32 operation in the FPU; on the RTL their halves can mix",
    ),
}
