"""The host side of key and value caches: random ones, and the checks that keep a kernel inside them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from simt import SimtError
from simt.attention import check_cache

Integers = NDArray[np.int32]


def random_table(rng: np.random.RandomState, batch: int, pages: int, max_pages: int | None) -> Integers:
    """Shuffled pages, with none in two sequences."""
    each = max_pages or max(pages // batch, 1)
    if not 0 < batch * each <= pages:
        cause = f"{pages} pages cannot give {batch} sequences {each} each"
        raise SimtError(cause, cure="raise pages, or lower batch or max_pages")
    return rng.permutation(pages)[: batch * each].reshape(batch, each)


def random_lengths(rng: np.random.RandomState, batch: int, most: int) -> Integers:
    return rng.randint(max(most, 0) // 2, max(most, 0) + 1, batch)


def require(**arrays: Any) -> None:
    """Indices that are made up for random operands must come with real ones."""
    for name, array in arrays.items():
        if array is None:
            raise SimtError(f"input '{name}' is missing", cure="give it too, or give no inputs at all")


def check_table(block_table: Integers, seqlen_kv: Integers, pages: int, page_size: int, new: int = 0) -> None:
    require(block_table=block_table, seqlen_kv=seqlen_kv)
    check_cache(seqlen_kv, page_size, new, block_table, pages)


def check_distinct(name: str, slots: Integers) -> None:
    """`slots` has a row for each sequence, with the places in the cache of its new tokens."""
    values, counts = np.unique(slots, return_counts=True)
    for slot in values[counts > 1][:1]:
        first, second = np.argwhere(slots == slot)[:2, 0]
        cause = f"{name} sends new tokens of sequences {first} and {second} to one place in the cache"
        raise SimtError(cause, cure="give each sequence that grows a place of its own")


def gathered(cache: NDArray[Any], page_indices: Integers, length: int) -> NDArray[Any]:
    """A sequence's tokens, as length x heads x head_dim."""
    page, slot = np.divmod(np.arange(length), cache.shape[1])
    return cache[page_indices[page], slot]
