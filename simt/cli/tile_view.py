"""A tile on the terminal: its statistics, some of its values, and a heat map."""

import math
import re

import numpy as np
from rich.text import Text

from simt.cli.terminal import console, plain, say, say_table
from simt.results.tile_checks import number_text
from simt.results.tiles import TileRecord
from simt.support.arrays import Array, Mask, shape_text
from simt.support.errors import SimtError

_RANGE = re.compile(r"\s*(-?\d{1,18})?\s*(:)?\s*(-?\d{1,18})?\s*")
_MAP_ROWS, _MAP_COLUMNS = 32, 64
_SHADES = ".:-=+*#%@"
_COLOURS = ("#440154", "#472d7b", "#3b528b", "#2c728e", "#21918c", "#28ae80", "#5ec962", "#addc30", "#fde725")
_UNWRITTEN, _NAN, _INFINITE = "_", "N", "I"


def statistics(tile: TileRecord) -> str:
    with np.errstate(invalid="ignore"):
        values = tile.values[tile.written].astype(np.float64)
    finite = values[np.isfinite(values)]
    parts = [f"{finite.min():.6g} to {finite.max():.6g}"] if finite.size else []
    parts.append(f"{np.isnan(values).sum():,} NaN")
    if infinite := np.isinf(values).sum():
        parts.append(f"{infinite:,} infinite")
    if unwritten := tile.values.size - values.size:
        parts.append(f"{unwritten:,} never written")
    return ", ".join(parts)


def select(shape: tuple[int, ...], text: str) -> list[range]:
    """The indices along each axis that a slice such as `0:4,8` picks."""
    parts = text.strip("[] ").split(",") if text else []
    place, cure = f"--slice {text}", f"give an index or START:STOP for each axis of {shape_text(shape)}"
    if len(parts) > len(shape):
        raise SimtError("the slice has more axes than the tile", place, f"{cure}, or set --shape")
    axes = [range(size) for size in shape]
    for axis, part in enumerate(parts):
        match = _RANGE.fullmatch(part)
        if not match or not (match[2] or (match[1] and not match[3])):
            raise SimtError(f"cannot read '{part}'", place, cure)
        start, stop = (int(bound) if bound else None for bound in (match[1], match[3]))
        if start is not None and not match[2]:
            stop = start + 1 or None
        axes[axis] = axes[axis][start:stop]
        if not axes[axis]:
            raise SimtError(f"'{part}' picks nothing from an axis of {shape[axis]}", place, cure)
    return axes


def _part(array: Array, axes: list[range]) -> Array:
    return array[tuple(slice(axis.start, axis.stop) for axis in axes)]


def corner(shape: tuple[int, ...]) -> list[range]:
    limits = (32,) if len(shape) == 1 else (*(1,) * (len(shape) - 2), 6, 8)
    return [range(min(size, limit)) for size, limit in zip(shape, limits, strict=True)]


def say_values(tile: TileRecord, axes: list[range]) -> None:
    values, written = _part(tile.values, axes), _part(tile.written, axes)
    cells = [number_text(v, 6) if w else _UNWRITTEN for v, w in zip(values.flat, written.flat, strict=True)]
    if len(axes) == 1:
        width, header = min(8, len(cells)), []
        labels = [str(index) for index in axes[0][::width]]
        cells += [""] * (-len(cells) % width)
    else:
        width, header = len(axes[-1]), [[plain(str(index), "dim") for index in ("", *axes[-1])]]
        rows = np.ndindex(values.shape[:-1])
        labels = [",".join(str(axis[i]) for axis, i in zip(axes, row, strict=False)) for row in rows]
    body: list[list[str | Text]] = [
        [plain(f"[{label}]", "dim"), *cells[row * width : (row + 1) * width]]
        for row, label in enumerate(labels)
    ]
    say_table([*header, *body], right=True)


def say_heat_map(tile: TileRecord, axes: list[range]) -> None:
    """Each cell shows the mean of its elements, unless one is NaN, infinite or unwritten."""
    with np.errstate(invalid="ignore"):
        values = _part(tile.values, axes).astype(np.float64)
    width = values.shape[-1] if values.ndim > 1 else min(values.size, _MAP_COLUMNS)
    rows = math.ceil(values.size / width)
    steps = math.ceil(rows / _MAP_ROWS), math.ceil(width / _MAP_COLUMNS)

    def pooled(array: Array | Mask) -> Array:
        matrix = np.pad(array.ravel(), (0, rows * width - array.size)).reshape(rows, width).astype(float)
        by_row = np.add.reduceat(matrix, np.arange(0, rows, steps[0]), axis=0)
        return np.add.reduceat(by_row, np.arange(0, width, steps[1]), axis=1)

    written = _part(tile.written, axes)
    usable = written & np.isfinite(values)
    counts = pooled(usable)
    means = pooled(np.where(usable, values, 0)) / np.maximum(counts, 1)
    low, high = (means[counts > 0].min(), means[counts > 0].max()) if usable.any() else (0.0, 0.0)
    levels = np.rint((means - low) / ((high - low) or 1) * (len(_SHADES) - 1)).clip(0, len(_SHADES) - 1)
    marks = np.where(counts > 0, np.array(list(_SHADES))[levels.astype(int)], " ")
    for mark, mask in ((_UNWRITTEN, ~written), (_INFINITE, np.isinf(values)), (_NAN, np.isnan(values))):
        marks[pooled(mask) > 0] = mark
    for index, row in enumerate(marks.tolist()):
        first = index * steps[0] * (width if values.ndim == 1 else 1) + (
            axes[0].start if values.ndim < 3 else 0
        )
        say(plain(f"{first:>8} ", "dim"), *map(_cell, row))
    legend = f"  {_NAN} NaN, {_INFINITE} infinite, {_UNWRITTEN} never written; a cell is {shape_text(steps)}"
    say(f"{'':>8} {low:.4g} ", *map(_cell, _SHADES), f" {high:.4g}", legend)


def _cell(mark: str) -> Text:
    if mark not in _SHADES:
        return Text(mark, "bold red" if mark in (_NAN, _INFINITE) else "")
    if console().color_system in ("256", "truecolor") and not console().no_color:
        return Text(" ", f"on {_COLOURS[_SHADES.index(mark)]}")
    return Text(mark)
