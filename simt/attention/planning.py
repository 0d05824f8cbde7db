"""Planning a problem for a machine, and running the plan."""

import inspect
import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simt.attention.problem import AttentionProblem, checked_problem, tokens_first
from simt.attention.registry import CANDIDATES, Arguments, Candidate
from simt.launch.finding import find_kernel
from simt.launch.job import JobRequest, Kernel
from simt.launch.options import ConfigSource
from simt.results.run import Run
from simt.runner.running import run
from simt.support.arrays import Array
from simt.support.errors import SimtError, suggest
from simt.support.float_mode import ieee_arithmetic
from simt.target.config import Config, load_config

_MODES = ("functional", "sample", "strict", "sanitize")
_SPLITS = ("splits", "shards")


@dataclass(frozen=True)
class Stage:
    """One launch: the kernel's name, and the tile sizes that it chose."""

    kernel: str
    tiles: Mapping[str, int]

    def __str__(self) -> str:
        return " ".join([self.kernel, *(f"{name}={size}" for name, size in self.tiles.items())])


@dataclass(frozen=True)
class _Append:
    """New tokens, and the caller's caches that they go into."""

    k: Array
    v: Array
    rotary_dim: int
    caches: tuple[Array, Array]

    def arguments(self, problem: AttentionProblem) -> Arguments:
        inputs = {"k_new": self.k, "v_new": self.v, "k_cache": problem.k, "v_cache": problem.v}
        inputs |= {"block_table": problem.table, "seqlen_kv": problem.lengths - self.k.shape[1]}
        return inputs | ({"q": problem.q} if self.rotary_dim else {}), {"rotary_dim": self.rotary_dim}


@dataclass(frozen=True, eq=False)
class Plan:
    """The `stages` that solve a problem, and why other kernels were `turned_down`. False if it has none."""

    stages: Sequence[Stage]
    turned_down: Mapping[str, str]
    _problem: AttentionProblem = field(repr=False)
    _config: Config = field(repr=False)
    _append: _Append | None = field(repr=False)
    _chosen: Candidate | None = field(repr=False)

    def __bool__(self) -> bool:
        return bool(self.stages)

    def __str__(self) -> str:
        lines = [f"stage {number}: {stage}" for number, stage in enumerate(self.stages, 1)]
        return "\n".join(lines + [f"not {name}: {reason}" for name, reason in self.turned_down.items()])

    def run(
        self,
        *,
        on_run: Callable[[Run], None] | None = None,
        functional: bool = False,
        sample: bool = False,
        strict: bool = True,
        sanitize: bool = False,
    ) -> Array:
        """The output, shaped like the query. `on_run` gets each stage's `Run`, which has its cycles."""
        if self._chosen is None:
            reasons = "".join(f"\n    {line}" for line in str(self).splitlines())
            raise SimtError(
                f"no kernel takes this problem:{reasons}", cure="change the problem or the machine"
            )
        modes: dict[str, Any] = {
            "functional": functional,
            "sample": sample,
            "strict": strict,
            "sanitize": sanitize,
        }

        def launch(kernel: Kernel | str, arguments: Arguments) -> Mapping[str, Array]:
            found, (inputs, params) = find_kernel(kernel), arguments
            result = run(found, config=self._config, inputs=inputs, params=_quiet(found, params), **modes)
            if on_run:
                on_run(result)
            if result.status == "interrupted":
                raise KeyboardInterrupt
            result.assert_ok()
            return result.tiles

        problem = self._problem
        if self._append:
            tiles = launch("append_kv", self._append.arguments(problem))
            problem = replace(problem, q=tiles.get("q", problem.q), k=tiles["k_cache"], v=tiles["v_cache"])
        outputs = [
            launch(self._chosen.kernel, self._chosen.arguments(piece))["o"].reshape(piece.q.shape)
            for piece in problem.pieces()
        ]
        if self._append:
            for cache, values in zip(self._append.caches, (problem.k, problem.v), strict=True):
                cache[...] = values.swapaxes(1, 2)
        return np.ascontiguousarray(np.concatenate(outputs, axis=1).swapaxes(1, 2))


def _quiet(kernel: Kernel, params: Mapping[str, Any]) -> dict[str, Any]:
    """Debug tiles would add to the cycles."""
    return {**params, "dumps": False} if kernel.debug_parameters else dict(params)


def _built(kernel: Kernel | str, arguments: Arguments, config: Config) -> Stage:
    """Only building a kernel shows for sure that it fits. The run then finds it in the cache."""
    found, (inputs, params) = find_kernel(kernel), arguments
    settled: Mapping[str, Any] = found.job(JobRequest(config, _quiet(found, params), inputs)).params
    sizes = {name: size for name, size in settled.items() if name.startswith("tile_") or name in _SPLITS}
    return Stage(found.name, sizes)


def _new_tokens(key: Any, value: Any, key_new: Any, value_new: Any, rotary_dim: int) -> _Append | None:
    if key_new is None and value_new is None and not rotary_dim:
        return None
    if key_new is None or value_new is None:
        raise SimtError(
            "appending, with or without rotary_dim, needs key_new and value_new", cure="give both"
        )
    k, v = tokens_first("key_new", key_new), tokens_first("value_new", value_new)
    for name, cache, new in (("key", key, k), ("value", value, v)):
        if not isinstance(cache, np.ndarray) or not cache.flags.writeable or cache.dtype != new.dtype:
            cure = f"give a writable NumPy array of {new.dtype}, the type of {name}_new on the device"
            raise SimtError(f"{name} cannot be appended to in place", cure=cure)
    return _Append(k, v, rotary_dim, (key, value))


def _refuse_unsupported(
    problem: AttentionProblem, attn_mask: Any, dropout_p: Any, enable_gqa: bool | None
) -> None:
    if attn_mask is not None:
        cure = "give is_causal=True for a causal mask, or seqlen_kv for padded keys"
        raise SimtError("no kernel takes an attn_mask", cure=cure)
    if not isinstance(dropout_p, numbers.Real) or dropout_p:
        raise SimtError(f"dropout_p cannot be {dropout_p!r}, as no kernel has dropout", cure="give 0")
    heads, kv_heads = problem.q.shape[2], problem.k.shape[2]
    if enable_gqa is not None and not enable_gqa and kv_heads not in (1, heads):
        cause = f"query has {heads} heads and key has {kv_heads}, but enable_gqa is false"
        raise SimtError(cause, cure="give enable_gqa=True")


@ieee_arithmetic()
def plan(
    query: ArrayLike,
    key: ArrayLike,
    value: ArrayLike,
    attn_mask: ArrayLike | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool | None = None,
    seqlen_kv: ArrayLike | None = None,
    block_table: ArrayLike | None = None,
    key_new: ArrayLike | None = None,
    value_new: ArrayLike | None = None,
    rotary_dim: int = 0,
    kernel: str | None = None,
    config: ConfigSource = "radiance",
    settings: Mapping[str, object] | None = None,
) -> Plan:
    """Choose and build the kernels for a problem, without running them.

    The operands are batch x heads x tokens x head_dim, as in PyTorch. With `seqlen_kv`, `key` and `value` are
    caches, and with `block_table` too their first axis is pages. `key_new` and `value_new` are appended.
    """
    machine = load_config(config, settings)  # type: ignore[arg-type]
    append = _new_tokens(key, value, key_new, value_new, rotary_dim)
    added = append.k.shape[1] if append else 0
    problem = checked_problem(query, key, value, seqlen_kv, block_table, added, causal=is_causal, scale=scale)
    _refuse_unsupported(problem, attn_mask, dropout_p, enable_gqa)
    if kernel is not None and kernel not in (names := [each.name for each in CANDIDATES]):
        raise SimtError(f"no attention kernel '{kernel}' is registered", cure=suggest(str(kernel), names))
    first = [_built("append_kv", append.arguments(problem), machine)] if append else []

    pieces, stages, chosen, turned_down = problem.pieces(), [], None, {}
    for each in (each for each in CANDIDATES if kernel in (None, each.name)):
        reason = "; ".join(
            dict.fromkeys(text for piece in pieces for text in each.objections(piece, machine))
        )
        reason = reason or (kernel is None and each.drawback(pieces[0], machine)) or ""
        if not reason and chosen:
            reason = f"{chosen.name} is preferred"
        elif not reason:
            try:
                stages, chosen = (
                    first + [_built(each.kernel, each.arguments(p), machine) for p in pieces],
                    each,
                )
                continue
            except SimtError as error:
                reason = error.cause
        turned_down[each.name] = reason
    return Plan(tuple(stages), turned_down, problem, machine, append, chosen)


def scaled_dot_product_attention(
    query: ArrayLike,
    key: ArrayLike,
    value: ArrayLike,
    attn_mask: ArrayLike | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    on_run: Callable[[Run], None] | None = None,
    **options: Any,
) -> Array:
    """softmax(scale Q K^T) V, on the simulated machine. `options` are those of `plan` and of `Plan.run`."""
    modes = {name: options.pop(name) for name in _MODES if name in options}
    known = inspect.signature(plan).parameters
    for name in sorted(options.keys() - known.keys())[:1]:
        raise SimtError(f"there is no option '{name}'", cure=suggest(name, known))
    return plan(query, key, value, attn_mask, dropout_p, is_causal, **options).run(on_run=on_run, **modes)
