"""Merging two parts of an attention, each over some of the keys, into the attention over them all."""

from typing import Literal

import numpy as np
from hosts.caches import require
from parts.softmax import merge_parts, merged_parts, rows_at_once

from simt.lang import In, Out, kernel


def some_stats(rng, batch, seqlen, heads):
    """One row in eight has seen no keys."""
    shape = (batch, seqlen, heads)
    stats = np.stack([rng.standard_normal(shape), rng.uniform(1, 20, shape)], axis=-1)
    return np.where(rng.uniform(size=(*shape, 1)) < 1 / 8, [-np.inf, 0], stats)


def prepare(config, stats1, stats2, batch, seqlen, heads, tile_rows):
    require(stats1=stats1, stats2=stats2)
    return {"tile_rows": rows_at_once(config, batch * seqlen * heads, 2, tile_rows)}


def reference(o1, o2, stats1, stats2, tile_rows, dump_block):
    return merged_parts(np.stack([o1, o2]), np.stack([stats1, stats2]), tile_rows, dump_block)


@kernel(prepare=prepare, reference=reference, macs=lambda o1: 2 * o1.size, tolerance=1e-4)
def ring_merge(
    o1: In("dtype[batch, seqlen, heads, head_dim]"),
    o2: In("dtype[batch, seqlen, heads, head_dim]"),
    stats1: In("f32[batch, seqlen, heads, 2]", optional=True, default=some_stats),
    stats2: In("f32[batch, seqlen, heads, 2]", optional=True, default=some_stats),
    o: Out("dtype[batch, seqlen, heads, head_dim]"),
    stats: Out("f32[batch, seqlen, heads, 2]"),
    *,
    dtype: Literal["f32", "f16", "bf16"] = "f32",
    batch: int = 2,
    seqlen: int = 64,
    heads: int = 4,
    head_dim: int = 64,
    tile_rows: int | None = None,
):
    """Merge two partial attentions, by each row's maximum and sum."""
    rows = batch * seqlen * heads
    parts = [(part.reshape(rows, -1), its.reshape(rows, 2)) for part, its in ((o1, stats1), (o2, stats2))]
    merge_parts(parts, o.reshape(rows, -1), stats.reshape(rows, 2), tile_rows)
