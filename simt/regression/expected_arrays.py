"""The files in which Radiance's kernels keep their expected results."""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np
import numpy.typing as npt

from simt.support.errors import SimtError

_ARRAY = re.compile(r"uint(8|16|32)_t\s+(\w+)(?:\[[^\]]*\])+\s*=\s*\{([^;]*)\}")
_WORD = re.compile(r"[^\s,{}]+")

Words = npt.NDArray[np.unsignedinteger]


def read_expected(file: Path, names: Collection[str] = ()) -> dict[str, Words]:
    """The bit patterns in C arrays, all or only `names`; or the words of a .bin file, under its stem."""
    if file.suffix == ".bin":
        return {file.stem: np.frombuffer(file.read_bytes(), "<u4", file.stat().st_size // 4)}
    try:
        return {
            name: np.array([int(word, 0) for word in _WORD.findall(words)], f"uint{bits}")
            for bits, name, words in _ARRAY.findall(file.read_text("latin-1"))
            if name in names or not names
        }
    except (ValueError, OverflowError) as error:
        raise SimtError(f"cannot read an array: {error}", str(file), "generate the file again") from None


def _floats(words: Words) -> npt.NDArray[np.float32]:
    """Taken as bf16 or fp32."""
    return (words.astype(np.uint32) << np.uint32(32 - 8 * words.itemsize)).view(np.float32)


def mismatch(actual: Words, expected: Words, tolerance: float) -> str:
    """`tolerance` is a share of the largest expected value; 0 asks for the same bits."""
    wrong = actual != expected
    if tolerance:
        wrong &= ~(abs(_floats(actual) - _floats(expected)) <= tolerance * abs(_floats(expected)).max())
    return f"{wrong.sum():,} of {wrong.size:,} wrong, from element {wrong.argmax()}" if wrong.any() else ""
