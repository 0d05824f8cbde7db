"""Attention by its plain formula in fp64, and what the tests of the attention kernels share."""

import ml_dtypes
import numpy as np

import simt

TYPES = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16}
ROUNDING = {"f32": 1e-4, "f16": 2.0**-10, "bf16": 2.0**-7}  # of the largest magnitude


def normal(seed, dtype, *shapes):
    rng = np.random.default_rng(seed)
    return [rng.standard_normal(shape).astype(TYPES[dtype]) for shape in shapes]


def attention(q, k, v, *, causal=False, scale=None):
    """For one sequence, as tokens x heads x head_dim: o, and each row's maximum and sum."""
    q, k, v = (np.asarray(each, np.float64) for each in (q, k, v))
    o, stats = np.zeros(q.shape), np.zeros((*q.shape[:2], 2))
    stats[..., 0] = -np.inf
    for i, h in np.ndindex(q.shape[:2]):
        seen, kv_head = len(k) - (len(q) - 1 - i) * causal, h * k.shape[1] // q.shape[1]
        if seen > 0:
            s = k[:seen, kv_head] @ q[i, h] * (q.shape[2] ** -0.5 if scale is None else scale)
            p = np.exp(s - s.max())
            o[i, h], stats[i, h] = p @ v[:seen, kv_head] / p.sum(), (s.max(), p.sum())
    return o, stats


def rotated(x, first, rotary_dim, base=10000.0):
    """Tokens x heads x head_dim, with token t at position first + t."""
    out = x.astype(np.float64)
    for t, i in np.ndindex(len(x), rotary_dim // 2):
        angle = (first + t) / base ** (2 * i / rotary_dim)
        turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        out[t, :, 2 * i : 2 * i + 2] = out[t, :, 2 * i : 2 * i + 2] @ turn
    return out


def in_pages(sequences, page_size, seed=0):
    """Caches and a table for (k, v) pairs. Pages are shuffled, and all that is unused is NaN or -1."""
    counts = [-(-len(k) // page_size) for k, _ in sequences]
    free = iter(np.random.default_rng(seed).permutation(sum(counts) + 2))
    sample = sequences[0][0]
    caches = np.full((2, sum(counts) + 2, page_size, *sample.shape[1:]), np.nan, sample.dtype)
    table = np.full((len(sequences), max(counts) + 1), -1)
    for b, (k, v) in enumerate(sequences):
        table[b, : counts[b]] = [next(free) for _ in range(counts[b])]
        for t in range(len(k)):
            caches[:, table[b, t // page_size], t % page_size] = k[t], v[t]
    return caches[0], caches[1], table


def clean_run(kernel, inputs=None, **options):
    """A run that passes its own checks, debug tiles included, and that the hardware would run alike."""
    run = simt.run(kernel, inputs=inputs, strict=True, sanitize=True, **options)
    run.assert_ok()
    assert [note["message"] for note in run.notes] == []
    return run


def assert_close(got, expected, dtype):
    assert got.dtype == TYPES[dtype]
    finite = np.abs(expected[np.isfinite(expected)])
    np.testing.assert_allclose(got.astype(np.float64), expected, 0, ROUNDING[dtype] * finite.max(initial=0))
