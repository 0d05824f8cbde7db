"""The checks that keep a kernel inside its key and value cache."""

from typing import Any

import numpy as np

from simt.support.arrays import Array
from simt.support.errors import SimtError


def check_range(name: str, values: Array, low: int, high: int, why: str, used: Any = True) -> None:
    """Refuse the first of the `used` elements that is not from `low` to `high`."""
    for index in np.argwhere(((values < low) | (values > high)) & used)[:1]:
        cause = f"{name}{index.tolist()} is {values[tuple(index)]}, but {why}"
        raise SimtError(cause, cure=f"give {low} to {high}" if low <= high else "give a larger cache")


def check_cache(
    seqlen_kv: Array, page_size: int, new: int = 0, block_table: Array | None = None, pages: int = 0
) -> None:
    """Refuse sequences that, with `new` tokens more, leave the cache. With no table, each has one page."""
    capacity = page_size * (1 if block_table is None else block_table.shape[1])
    why = f"the cache holds {capacity} tokens of a sequence" + (f", with {new} to append" if new else "")
    check_range("seqlen_kv", seqlen_kv, 0, capacity - new, why)
    if block_table is not None:
        # Entries past a sequence's last page are never read, so they may hold anything.
        used = np.arange(block_table.shape[1]) * page_size < seqlen_kv[:, None] + new
        check_range("block_table", block_table, 0, pages - 1, f"the cache has {pages} pages", used)
