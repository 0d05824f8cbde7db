"""The host side of flash_attention_backward: its tile sizes, its default inputs and an fp64 reference."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hosts.reference import (
    QUERIES_AT_ONCE,
    Matrix,
    attention_macs,
    attention_reference,
    fitting_tiles,
    padded,
    settled_scale,
)
from simt import Expected
from simt.lang import cdiv

_SPARE_WORDS = 1024  # for the rows' vectors, and their partial sums
_ROUNDING = 2.0**-23


def prepare_backward(
    config: Mapping[str, Any],
    seqlen: int,
    seqlen_k: int,
    heads: int,
    kv_heads: int,
    head_dim: int,
    scale: float | None,
    tile_q: int | None,
    tile_k: int | None,
) -> dict[str, Any]:
    scale = settled_scale(heads, kv_heads, head_dim, scale)

    def words(rows: int, keys: int) -> int:
        return (2 * rows + 3 * keys + max(rows, keys)) * head_dim + 2 * rows * keys + _SPARE_WORDS

    return {"scale": scale, **fitting_tiles(config, seqlen, seqlen_k, tile_q, tile_k, words)}


def backward_macs(batch: int, seqlen: int, seqlen_k: int, heads: int, head_dim: int, causal: bool) -> int:
    """Five products, where the forward pass has two. The kernel makes two of them twice."""
    return attention_macs(batch, seqlen, seqlen_k, heads, head_dim, causal) // 2 * 5


def _forward(q: Matrix, k: Matrix, v: Matrix, causal: bool, scale: float | None) -> dict[str, Any]:
    scale = settled_scale(q.shape[2], k.shape[2], q.shape[3], scale)
    q, k, v = (each.astype(np.float64) for each in (q, k, v))
    with np.errstate(all="ignore"):
        return attention_reference(q, k, v, causal, scale, 1, k.shape[1], 0)


def forward_o(q: Matrix, k: Matrix, v: Matrix, causal: bool, scale: float | None) -> Any:
    return _forward(q, k, v, causal, scale)["o"]


def forward_lse(q: Matrix, k: Matrix, v: Matrix, causal: bool, scale: float | None) -> Any:
    return _forward(q, k, v, causal, scale)["lse"]


@dataclass(frozen=True)
class _Problem:
    q: Matrix
    k: Matrix
    v: Matrix
    o: Matrix
    lse: Matrix
    do: Matrix
    causal: bool
    scale: float

    @property
    def group(self) -> int:
        return int(self.q.shape[2] // self.k.shape[2])

    def stages(self, b: int, h: int, queries: range, keys: range) -> dict[str, Matrix]:
        """For these queries and keys, each stage's values, stacked on a bound of fp32's error in them.

        The error counts where a gradient is a difference of nearly equal numbers, as when one key has all
        the weight, and where scores are huge.
        """
        seqlen, seqlen_k = self.q.shape[1], self.k.shape[1]
        q, o, do = (padded(x[b, queries.start :, h], len(queries)) for x in (self.q, self.o, self.do))
        k, v = (padded(x[b, keys.start :, h // self.group], len(keys)) for x in (self.k, self.v))
        lse = padded(self.lse[b, h, queries.start :, None], len(queries))
        query, key = np.array(queries)[:, None], np.array(keys)
        visible = (
            (query < seqlen) & (key < seqlen_k) & ((key <= query + seqlen_k - seqlen) | (not self.causal))
        )

        s, dp, delta = self.scale * q @ k.T, do @ v.T, (do * o).sum(axis=1, keepdims=True)
        p = np.where(visible, np.exp(s - lse), 0)
        ds = p * (dp - delta)

        s_error, dp_error = _ROUNDING * abs(self.scale * q) @ abs(k.T), _ROUNDING * abs(do) @ abs(v.T)
        delta_error = _ROUNDING * abs(do * o).sum(axis=1, keepdims=True)
        p_error = p * s_error
        ds_error = p_error * abs(dp - delta) + p * (dp_error + delta_error)
        pairs = {
            "delta": (delta[:, 0], delta_error[:, 0]),
            "s": (np.where(visible, s, -np.inf), s_error),
            "p": (p, p_error),
            "dp": (dp, dp_error),
            "ds": (ds, ds_error),
            "dv": (p.T @ do, p_error.T @ abs(do)),
            "dk": (self.scale * ds.T @ q, ds_error.T @ abs(self.scale * q)),
            "dq": (self.scale * ds @ k, ds_error @ abs(self.scale * k)),
        }
        return {name: np.array(pair) for name, pair in pairs.items()}


def _expected(pair: Matrix) -> Expected:
    return Expected(pair[0], float(pair[1].max(initial=0.0, where=np.isfinite(pair[1]))))


def _gradients(problem: _Problem) -> dict[str, Expected]:
    (batch, seqlen, heads, _), keys = problem.q.shape, range(problem.k.shape[1])
    dq, dk, dv = (np.zeros((2, *each.shape)) for each in (problem.q, problem.k, problem.v))
    for b, h, part in np.ndindex(batch, heads, cdiv(seqlen, QUERIES_AT_ONCE)):
        queries = range(seqlen)[part * QUERIES_AT_ONCE :][:QUERIES_AT_ONCE]
        stages = problem.stages(b, h, queries, keys)
        dq[:, b, queries.start : queries.stop, h] = stages["dq"]
        dk[:, b, :, h // problem.group] += stages["dk"]
        dv[:, b, :, h // problem.group] += stages["dv"]
    return {"dq": _expected(dq), "dk": _expected(dk), "dv": _expected(dv)}


def _dumps(problem: _Problem, tile_q: int, tile_k: int, block: int) -> dict[str, list[Expected]]:
    """The trips of that block in each of the kernel's two loops, if the loop has so many."""
    (batch, seqlen, heads, _), (_, seqlen_k, kv_heads, _) = problem.q.shape, problem.k.shape
    shift = seqlen_k - seqlen if problem.causal else seqlen_k
    trips: dict[str, list[Matrix]] = {
        name: [] for name in ("delta", "s", "p", "dp", "ds", "dv_sum", "dk_sum", "dq_sum")
    }

    def take(b: int, h: int, first: int, start: int, *names: str) -> None:
        stages = problem.stages(b, h, range(first, first + tile_q), range(start, start + tile_k))
        for name in names:
            so_far = trips[name][-1] if name.endswith("_sum") and trips[name] else 0
            trips[name].append(so_far + stages[name.removesuffix("_sum")])

    if block < math.prod(grid := (batch, kv_heads, cdiv(seqlen_k, tile_k))):
        b, kv_head, tile = map(int, np.unravel_index(block, grid))
        for first in range(max(tile * tile_k - shift, 0) // tile_q * tile_q, seqlen, tile_q):
            for h in range(kv_head * problem.group, (kv_head + 1) * problem.group):
                take(b, h, first, tile * tile_k, *trips.keys() - {"dq_sum"})
    if block < math.prod(grid := (batch, heads, cdiv(seqlen, tile_q))):
        b, h, tile = map(int, np.unravel_index(block, grid))
        for start in range(0, min(seqlen_k, (tile + 1) * tile_q + shift), tile_k):
            take(b, h, tile * tile_q, start, "dq_sum")
    return {name: list(map(_expected, pairs)) for name, pairs in trips.items()}


def backward_reference(
    q: Matrix,
    k: Matrix,
    v: Matrix,
    o: Matrix,
    lse: Matrix,
    do: Matrix,
    causal: bool,
    scale: float,
    tile_q: int,
    tile_k: int,
    dump_block: int,
) -> dict[str, Any]:
    """dq, dk and dv by the plain formulas, and the stages of the blocks that are dumped."""
    problem = _Problem(q, k, v, o, lse, do, causal, scale)
    return {**_dumps(problem, tile_q, tile_k, dump_block), **_gradients(problem)}
