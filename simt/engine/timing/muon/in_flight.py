"""The records of the instructions that a core has decoded and not finished."""

from simt.engine.native.compiler import inlined
from simt.engine.state.muon.pipeline import MuonCore


@inlined
def allocate(pipeline: MuonCore) -> int:
    """There are as many as all the pipeline's places can hold."""
    pipeline.free_count -= 1
    return pipeline.free[pipeline.free_count]


@inlined
def release(pipeline: MuonCore, number: int) -> None:
    pipeline.free[pipeline.free_count] = number
    pipeline.free_count += 1
