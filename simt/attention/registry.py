"""What each attention kernel supports, and the arguments that it takes for a problem."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from simt.attention.problem import AttentionProblem, Storage
from simt.launch.finding import find_kernel
from simt.launch.job import Kernel
from simt.support.arrays import Array, FilePath
from simt.support.errors import SimtError, suggest
from simt.target.config import Config, load_config
from simt.target.defects import has_defect

Arguments: TypeAlias = tuple[dict[str, Array], dict[str, Any]]  # inputs and parameters

_DTYPES = ("f32", "f16", "bf16")
_STORAGE_WORDS = {"dense": "dense keys", "contiguous": "a contiguous cache", "paged": "a paged cache"}
_QUERIES_IN_BLOCK, _KEYS_WORTH_A_SHARD, _CRAMPED_KIB = 64, 128, 64


def _dense(problem: AttentionProblem) -> Arguments:
    return {"q": problem.q, "k": problem.k, "v": problem.v}, {
        "causal": problem.causal,
        "scale": problem.scale,
    }


def _contiguous(problem: AttentionProblem) -> Arguments:
    inputs = {"q": problem.q, "k_cache": problem.k, "v_cache": problem.v, "seqlen_kv": problem.lengths}
    return inputs, {"scale": problem.scale}


def _paged(problem: AttentionProblem) -> Arguments:
    inputs, params = _contiguous(problem)
    return {**inputs, "block_table": problem.table}, params


def _ragged(problem: AttentionProblem) -> Arguments:
    (batch, queries, *head), page_size = problem.q.shape, problem.k.shape[1]
    counts = -(-problem.lengths // page_size)
    used = problem.table[np.arange(problem.table.shape[1]) < counts[:, None]]
    inputs = {
        "q": problem.q.reshape(-1, *head),
        "k_cache": problem.k,
        "v_cache": problem.v,
        "qo_indptr": np.arange(batch + 1) * queries,
        "kv_indptr": np.append(0, np.cumsum(counts)),
        "kv_page_indices": np.append(used, 0),  # an array cannot be empty
        "kv_last_page_lens": problem.lengths - np.maximum(counts - 1, 0) * page_size,
    }
    return inputs, {"causal": problem.causal, "scale": problem.scale}


@dataclass(frozen=True)
class Candidate:
    kernel: Kernel | str
    arguments: Callable[[AttentionProblem], Arguments] = _dense
    storages: tuple[Storage, ...] = ("dense",)
    dtypes: Collection[str] = _DTYPES
    head_dims: Collection[int] | None = None
    causal: bool = True
    one_query: bool = False
    machine: Mapping[str, object] = field(default_factory=dict)
    # Why it would be slower than those after it. Asking for the kernel by name overrules that.
    drawback: Callable[[AttentionProblem, Config], str | None] = lambda problem, config: None

    @property
    def name(self) -> str:
        return self.kernel if isinstance(self.kernel, str) else self.kernel.name

    def objections(self, problem: AttentionProblem, config: Config) -> Iterator[str]:
        _, queries, _, head_dim = problem.q.shape
        if problem.storage not in self.storages:
            taken = " or ".join(_STORAGE_WORDS[each] for each in self.storages)
            yield f"takes {taken}, not {_STORAGE_WORDS[problem.storage]}"
        if problem.dtype not in self.dtypes:
            yield f"takes {' or '.join(self.dtypes)}, not {problem.dtype}"
        if self.head_dims is not None and head_dim not in self.head_dims:
            yield f"takes a head_dim of {' or '.join(map(str, self.head_dims))}, not {head_dim}"
        if problem.causal and not self.causal:
            yield "has no causal mask"
        if self.one_query and queries > 1:
            yield f"takes one query of each sequence, not {queries}"
        for key, wanted in self.machine.items():
            if config[key] != wanted:
                yield f"needs a machine with {key}={wanted}, not {config[key]}"


def _sharding_drawback(problem: AttentionProblem, config: Config) -> str | None:
    (batch, queries, heads, _), clusters = problem.q.shape, config["clusters"]
    blocks = batch * heads * -(-queries // _QUERIES_IN_BLOCK)
    if 2 * blocks > clusters:
        return "sharding the keys gains nothing, as the queries alone keep most clusters busy"
    if has_defect(config, "false_sharing"):
        return "its shards write parts of one cache line, so one cluster would run them all"
    if problem.k.shape[1] < _KEYS_WORTH_A_SHARD * clusters * blocks:  # each block pays for its own parts
        return f"{problem.k.shape[1]} keys are too few to shard over {clusters} clusters"
    return None


def _memory_drawback(problem: AttentionProblem, config: Config) -> str | None:
    if (size := config["smem.size_kib"]) <= _CRAMPED_KIB:
        return f"in {size} KiB of shared memory, its tiles are too small to pay off"
    return None


# The most preferred comes first.
CANDIDATES = [
    Candidate("decode_attention", _contiguous, ("dense", "contiguous"), one_query=True),
    Candidate("paged_decode", _paged, ("paged",), one_query=True),
    Candidate("ring_attention", drawback=_sharding_drawback),
    Candidate("flash_attention_gemmini", dtypes=("f32",), drawback=_memory_drawback),
    Candidate("prefill_specialised", dtypes=("bf16",), drawback=_memory_drawback),
    Candidate("flash_attention", dtypes=("f32",)),
    Candidate("batch_prefill", _ragged, ("dense", "contiguous", "paged")),
]


def register(
    kernel: Kernel | FilePath,
    *,
    dtypes: Collection[str] = ("f32",),
    head_dims: Collection[int] | None = None,
    causal: bool = True,
    machine: Mapping[str, object] | None = None,
) -> None:
    """Offer a kernel to later plans, ahead of all others. It replaces any of the same name.

    Like `flash_attention`, it has the inputs `q`, `k` and `v`, the tile `o`, and the parameters `causal` and
    `scale`. It is turned down for other `dtypes` and `head_dims`, for a causal problem unless `causal`, on a
    machine whose config differs from `machine`, and whenever it raises `SimtError` itself.
    """
    found, dtypes = find_kernel(kernel), [dtypes] if isinstance(dtypes, str) else list(dtypes)
    names = {*found.input_types, *(parameter.name for parameter in found.parameters)}
    for name in sorted({"q", "k", "v", "causal", "scale"} - names)[:1]:
        cure = "give it the inputs q, k and v and the parameters causal and scale, as flash_attention has"
        raise SimtError(f"{found.name} has no '{name}'", cure=cure)
    for what, given, known in (
        ("element type", dtypes, _DTYPES),
        ("config key", machine or {}, load_config("radiance")),
    ):
        for name in [name for name in given if name not in known][:1]:
            raise SimtError(f"there is no {what} '{name}'", cure=suggest(name, known))
    new = Candidate(found, dtypes=dtypes, head_dims=head_dims, causal=causal, machine=dict(machine or {}))
    CANDIDATES[:] = [new, *(each for each in CANDIDATES if each.name != new.name)]
