"""Halves of a row as slices, and a gather of rows from a table."""

import numpy as np

from simt import SimtError
from simt.attention import check_range
from simt.lang import In, Out, blocks, cdiv, kernel


def table(max_position, head_dim, base):
    """The cosines, then the sines, of each position's angles. In fp32, a late position's would be coarse."""
    if head_dim % 2 or base <= 0:
        raise SimtError(
            f"head_dim={head_dim} and base={base} give no angles",
            cure="give an even size, and a base above 0",
        )
    angles = np.outer(np.arange(max_position), base ** -(np.arange(head_dim // 2) * 2 / head_dim))
    return np.hstack([np.cos(angles), np.sin(angles)])


def prepare(positions, max_position):
    check_range("positions", positions, 0, max_position - 1, f"max_position is {max_position}")


def reference(x, positions, cos_sin):
    (low, high), (cos, sin) = np.split(x, 2, axis=2), np.split(cos_sin[positions, None], 2, axis=2)
    return np.concatenate([low * cos - high * sin, high * cos + low * sin], axis=2)


@kernel(prepare=prepare, reference=reference)
def rope(
    x: In("f32[tokens, heads, head_dim]"),
    positions: In("i32[tokens]", default=lambda tokens: np.arange(tokens)),
    cos_sin: In("f32[max_position or tokens, head_dim]", default=table),
    y: Out("f32[tokens, heads, head_dim]"),
    *,
    tokens: int = 64,
    heads: int = 2,
    head_dim: int = 64,
    max_position: int | None = None,
    base: float = 10000.0,
    tile: int = 32,
):
    """Rotary embedding: each token's columns i and i + head_dim / 2, turned by its position's angle."""
    assert head_dim % 2 == 0, "head_dim must be even"
    half = head_dim // 2
    for block, head in blocks(cdiv(tokens, tile), heads):
        mine = slice(block * tile, (block + 1) * tile)
        cos, sin = cos_sin[positions[mine], :half], cos_sin[positions[mine], half:]
        low, high = x[mine, head, :half], x[mine, head, half:]
        y[mine, head, :half] = low * cos - high * sin
        y[mine, head, half:] = high * cos + low * sin
