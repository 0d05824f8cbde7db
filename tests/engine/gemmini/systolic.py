"""A weight-stationary array, one clock at a time, and the memories round it. It shares nothing with simt."""

from fractions import Fraction

import numpy as np


def fused(a, b, c, dtype):
    """a * b + c, rounded once. Rounding twice, through float64, can only go wrong on a tie."""
    wide = a.astype(np.float64) * b + c
    result = wide.astype(dtype)
    other = np.nextafter(result, np.where(wide > result, np.inf, -np.inf).astype(dtype))
    is_tie = np.isfinite(wide) & (2 * wide == result.astype(np.float64) + other) & (wide != result)
    for at in zip(*np.nonzero(is_tie), strict=True):
        exact = Fraction(float(a[at])) * Fraction(float(b[at])) + Fraction(float(c[at]))
        if exact != wide[at]:
            result[at] = (max if exact > wide[at] else min)(result[at], other[at])
    return result


def through_array(a, weights, bias, dtype):
    """Rows of A enter from the left and biases from the top, both skewed; sums leave at the bottom."""
    dim = len(weights)
    moving = np.zeros((dim, dim), a.dtype)
    sums = np.zeros((dim, dim), dtype)
    result = np.zeros((dim, dim), dtype)
    cells = np.arange(dim)
    for clock in range(3 * dim - 2):
        entering = np.clip(clock - cells, 0, dim - 1)
        moving = np.column_stack([a[entering, cells], moving[:, :-1]])
        sums = fused(moving, weights, np.vstack([bias[entering, cells].astype(dtype), sums[:-1]]), dtype)
        leaving = clock - (dim - 1) - cells
        is_out = (leaving >= 0) & (leaving < dim)
        result[leaving[is_out], cells[is_out]] = sums[-1, is_out]
    return result


def quiet(values):
    return np.where(np.isnan(values), values.dtype.type(np.nan), values)


class Reference:
    """A place is ("spad" or "acc", first row)."""

    def __init__(self, dim, element, partial, accumulator, scratchpad, accumulator_rows):
        self.dim, self.element, self.partial = dim, element, partial
        self.rows = {
            "spad": scratchpad.view(element).reshape(-1, dim).copy(),
            "acc": np.zeros((accumulator_rows, dim), accumulator),
        }

    def write(self, place, values, *, step=1, block_step=None, adds=False):
        memory = self.rows[place[0]]
        for y, row in enumerate(values.astype(memory.dtype)):
            for x in range(0, len(row), self.dim):
                part = row[x : x + self.dim]
                target = memory[place[1] + y * step + x // self.dim * (block_step or self.dim), : len(part)]
                target[:] = quiet(target + part) if adds else part

    def read(self, place, rows, columns, step=1):
        y, x = np.indices((rows, columns))
        return self.rows[place[0]][place[1] + y * step + x // self.dim * self.dim, x % self.dim]

    def scaled(self, values, scale):
        return quiet(values * self.element(scale)) if values.dtype == self.element else values

    def finished(self, sums, scale, relu):
        """What a store makes of the accumulator's values."""
        if relu:
            sums = np.where(np.signbit(sums) & (sums != 0), 0, sums).astype(sums.dtype)
        return quiet((sums * np.float32(scale) if self.element == np.float32 else sums).astype(self.element))

    def padded(self, values):
        return np.pad(values, [(0, self.dim - size) for size in values.shape])

    def product(self, a, weights, bias=None):
        bias = np.zeros((0, 0), self.element) if bias is None else bias
        return quiet(through_array(self.padded(a), self.padded(weights), self.padded(bias), self.partial))

    def blocked(self, place, rows, columns):
        """The index of a matrix that is kept in row-major blocks."""
        y, x = np.indices((rows, columns))
        blocks = y // self.dim * -(-columns // self.dim) + x // self.dim
        return place + blocks * self.dim + y % self.dim, x % self.dim

    def multiply(self, a, b, first_row, accumulates):
        dim, across = self.dim, -(-b.shape[1] // self.dim)
        for y in range(0, len(a), dim):
            for x in range(0, b.shape[1], dim):
                for k in range(0, len(b), dim):
                    left, right = a[y : y + dim, k : k + dim], b[k : k + dim, x : x + dim]
                    sums = self.product(left, right)[: len(left), : right.shape[1]]
                    self.write(("acc", first_row + y * across + x), sums, adds=accumulates or k > 0)
