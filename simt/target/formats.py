"""The number formats that a config can name."""

from typing import NamedTuple


class NumberFormat(NamedTuple):
    dtype: str  # as tiles and kernels spell it
    bits: int

    @property
    def size(self) -> int:
        return self.bits // 8


FORMATS = {"fp32": NumberFormat("f32", 32), "fp16": NumberFormat("f16", 16)}
