"""An attention problem, checked and put in the kernels' order of axes."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from simt.attention.caches import check_cache
from simt.support.arrays import Array, by_value, converted, dtype_name, dtype_of, shape_text
from simt.support.errors import SimtError

Storage: TypeAlias = Literal["dense", "contiguous", "paged"]


@dataclass(frozen=True)
class AttentionProblem:
    """Dense keys and a contiguous cache are both pages too: one for each sequence."""

    q: Array  # batch x queries x heads x head_dim
    k: Array  # pages x page_size x kv_heads x head_dim, as is v
    v: Array
    storage: Storage
    table: Array
    lengths: Array
    causal: bool  # the last query sees the last key
    scale: float | None

    @property
    def dtype(self) -> str:
        return dtype_name(self.q.dtype)

    def pieces(self) -> list["AttentionProblem"]:
        """Problems that give the output's queries in turn.

        In PyTorch's causal mask, the first query sees the first key. The kernels align the last ones.
        """
        pieces = [self]
        if self.causal and self.storage == "dense":
            side = min(self.q.shape[1], self.k.shape[1])
            q, k, v = (each[:, :side] for each in (self.q, self.k, self.v))
            pieces = [replace(self, q=q, k=k, v=v, lengths=np.minimum(self.lengths, side))]
            pieces += [replace(self, q=self.q[:, side:], causal=False)] if side < self.q.shape[1] else []
        pieces = [part for each in pieces for part in each._cut_at_holes()]
        return [replace(each, causal=each.causal and each.q.shape[1] > 1) for each in pieces]

    def _cut_at_holes(self) -> list["AttentionProblem"]:
        """Keep a NaN or an infinity in V from the queries before it, whose weight of 0 would give NaN."""
        if not self.causal:
            return [self]
        queries, page_size = self.q.shape[1], self.k.shape[1]
        last_seen = self.lengths[:, None] - queries + np.arange(queries)
        sequence, query = np.nonzero(last_seen >= 0)
        page, row = np.divmod(last_seen[sequence, query], page_size)
        newest = np.zeros((*last_seen.shape, *self.v.shape[2:]), np.float32)
        newest[sequence, query] = self.v[self.table[sequence, page], row]
        # A column that has met a NaN has nothing more to lose.
        is_lost = np.logical_or.accumulate(np.isnan(newest), axis=1)
        spoils = ~np.isfinite(newest[:, 1:]) & ~is_lost[:, :-1]
        cuts = [0, *(np.flatnonzero(spoils.any(axis=(0, 2, 3))) + 1).tolist(), queries]
        return [self._queries(first, end) for first, end in pairwise(cuts)]

    def _queries(self, first: int, end: int) -> "AttentionProblem":
        """Some queries of a causal problem, with only the keys that they see."""
        lengths = np.maximum(self.lengths - (self.q.shape[1] - end), 0)
        rows = slice(lengths[0] if self.storage == "dense" else None)
        return replace(self, q=self.q[:, first:end], k=self.k[:, rows], v=self.v[:, rows], lengths=lengths)


def tokens_first(name: str, values: ArrayLike, like: Array | None = None) -> Array:
    """An operand with its heads and tokens exchanged. It is f32 unless it has a 16-bit type."""
    array = by_value(values, name)
    if array.ndim != 4 or not array.size:
        cure = "give batch x heads x tokens x head_dim, each at least 1"
        raise SimtError(f"{name} is {shape_text(array.shape)}", cure=cure)
    if dtype_name(array.dtype) not in ("f16", "bf16"):
        array = converted(array, dtype_of("f32"), name)
    if like is not None and array.dtype != like.dtype:
        cause = f"{name} is {dtype_name(array.dtype)}, but query is {dtype_name(like.dtype)}"
        raise SimtError(cause, cure="give them one type")
    return array.swapaxes(1, 2)


def _indices(name: str, values: ArrayLike, batch: int, axes: int) -> Array:
    array = converted(by_value(values, name), dtype_of("i32"), name)
    if array.ndim != axes or len(array) != batch or not array.size:
        cure = f"give {'a row' if axes == 2 else 'a length'} for each of the {batch} sequences"
        raise SimtError(f"{name} is {shape_text(array.shape)}", cure=cure)
    return array


def checked_problem(
    query: ArrayLike,
    key: ArrayLike,
    value: ArrayLike,
    seqlen_kv: ArrayLike | None,
    block_table: ArrayLike | None,
    new_tokens: int,
    *,
    causal: bool,
    scale: float | None,
) -> AttentionProblem:
    """The problem as it is once `new_tokens` more have been appended to each sequence."""
    q = tokens_first("query", query)
    k, v = tokens_first("key", key, q), tokens_first("value", value, q)
    (batch, _, heads, head_dim), (pages, page_size, kv_heads, _) = q.shape, k.shape
    if (
        k.shape != v.shape
        or k.shape[3] != head_dim
        or heads % kv_heads
        or (block_table is None and pages != batch)
    ):
        shapes = ", ".join(shape_text(each.swapaxes(1, 2).shape) for each in (q, k, v))
        cure = "give key and value one shape, with query's batch and head_dim, and heads that divide its own"
        raise SimtError(f"query, key and value do not agree: they are {shapes}", cure=cure)
    if seqlen_kv is None and (block_table is not None or new_tokens):
        raise SimtError(
            "a cache needs seqlen_kv", cure="give the number of tokens that each sequence has in it"
        )

    table = (
        np.arange(batch)[:, None] if block_table is None else _indices("block_table", block_table, batch, 2)
    )
    lengths = np.full(batch, page_size) if seqlen_kv is None else _indices("seqlen_kv", seqlen_kv, batch, 1)
    check_cache(lengths, page_size, new_tokens, table, pages)
    storage: Storage = "dense" if seqlen_kv is None else "contiguous" if block_table is None else "paged"
    return AttentionProblem(q, k, v, storage, table, lengths + new_tokens, bool(causal), scale)
