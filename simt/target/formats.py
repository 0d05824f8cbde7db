"""Number formats: those that a config can name, and the MX unit's."""

import math
from typing import NamedTuple


class NumberFormat(NamedTuple):
    """A sign, an exponent and a mantissa, with subnormals."""

    dtype: str  # as tiles and kernels spell it
    bits: int
    exponent: int = 0  # these two are widths
    mantissa: int = 0
    block: int = 1  # values that share a scale
    top_is_nan: bool = False  # the code with all of those bits set

    @property
    def size(self) -> int:
        return self.bits // 8

    def value(self, code: int) -> float:
        """For a format with no infinity."""
        sign, magnitude = divmod(code, 1 << self.bits - 1)
        if self.top_is_nan and magnitude == (1 << self.bits - 1) - 1:
            return math.nan
        field, fraction = divmod(magnitude, 1 << self.mantissa)
        power = max(field, 1) - ((1 << self.exponent - 1) - 1) - self.mantissa
        return math.ldexp(fraction | (field != 0) << self.mantissa, power) * (1 - 2 * sign)


FORMATS = {"fp32": NumberFormat("f32", 32, 8, 23), "fp16": NumberFormat("f16", 16, 5, 10)}
BF16 = NumberFormat("bf16", 16, 8, 7)
# In the order of their codes in config_ex.
MX_FORMATS = (
    NumberFormat("e4m3", 8, 4, 3, block=32, top_is_nan=True),
    NumberFormat("e3m2", 6, 3, 2, block=32),
    NumberFormat("e2m1", 4, 2, 1, block=32),
)
