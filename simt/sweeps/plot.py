"""A picture of a sweep: one axis along the bottom, and the others as lines and panels."""

import io
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from simt.launch.parameters import refuse_unknown
from simt.results.export import write_file
from simt.support.errors import SimtError
from simt.support.reading import read_input
from simt.sweeps.rows import cycles_error, has_failed, is_estimate, printable, spelt

Rows: TypeAlias = Sequence[Mapping[str, Any]]

_MAKER = "simt sweep plot"
_MAKER_KEYS = {".png": "Software", ".svg": "Creator", ".pdf": "Creator"}
_MAX_LINES = 8
_MAX_PANELS = 12
_MAX_TICKS = 12
_MARKERS = "osD^v<>P"


def check_plot_file(file: Path) -> None:
    if file.suffix.lower() not in _MAKER_KEYS:
        raise SimtError("cannot tell the plot's format", str(file), "end the name with .png, .svg or .pdf")
    folder = next(parent for parent in file.resolve().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):  # or the sweep would end in this error
        raise SimtError("cannot write the file", str(file), "choose a place that you can write to")
    content = read_input(file, "plot", limit_mib=256) if file.exists() else b""
    if content and _MAKER.encode() not in content:
        raise SimtError("this file is not a sweep's plot", str(file), "move it, or name another plot")


def main_measure(rows: Rows) -> str:
    """A functional sweep has no cycles."""
    good = [row for row in rows if not has_failed(row)]
    return "warp_instructions" if good and good[0]["cycles"] is None else "cycles"


def save_plot(rows: Rows, axes: Sequence[str], file: Path, x: str | None, y: str | None) -> None:
    check_plot_file(file)
    image, suffix = io.BytesIO(), file.suffix.lower()
    draw(rows, axes, x, y).savefig(image, format=suffix[1:], dpi=130, metadata={_MAKER_KEYS[suffix]: _MAKER})
    write_file(file, image.getvalue())


def draw(rows: Rows, axes: Sequence[str], x: str | None = None, y: str | None = None) -> Any:
    from matplotlib.figure import Figure

    if not rows:
        raise SimtError("the table has no rows to plot", cure="let the sweep finish a point")
    y = y or main_measure(rows)
    measures = [name for name in rows[0] if not any(isinstance(row[name], str) for row in rows)]
    x = x or max(axes, key=lambda a: (_is_numeric(_values(rows, a)), len(_values(rows, a))), default="config")
    refuse_unknown("axis", [x], axes or ["config"], "the sweep")
    refuse_unknown("column of numbers", [y], measures, "the sweep")

    by_line, by_panel = [name for name in axes if name != x], []
    while len(by_line) > 1 and len(_groups(rows, by_line)) > _MAX_LINES:
        by_panel.append(by_line.pop(0))
    panels, lines, places = _groups(rows, by_panel), list(_groups(rows, by_line)), _values(rows, x)
    shown = list(panels)[:_MAX_PANELS]
    across = 2 if len(shown) == 4 else min(len(shown), 3)
    down = math.ceil(len(shown) / across)
    figure = Figure(figsize=(3.5 + 4 * across, 1.2 + 3.3 * down), layout="constrained")
    charts: list[Any] = []
    for number, title in enumerate(shown, 1):
        first = charts[0] if charts else None
        chart = figure.add_subplot(down, across, number, sharey=first)
        for label, members in _groups(panels[title], by_line).items():
            _draw_line(chart, members, x, y, places, label, lines.index(label), len(lines))
        chart.set_title(title, fontsize="medium")
        _label_x(chart, x, places)
        charts.append(chart)
    title = _text(y)
    if any(is_estimate(row, y) for row in rows):
        title += " (estimated, with 95% bounds)" if y == "cycles" else " (estimated)"
    _label_y(charts, title, [row[y] for row in rows if row[y] is not None])
    _add_legend(figure, charts, len(lines))
    left_out = f" (the first {len(shown)} of {len(panels)} panels)" if len(shown) < len(panels) else ""
    machine = "" if "config" in axes else f" on {rows[0]['config']}"
    figure.suptitle(_text(f"{rows[0]['kernel']}{machine}{left_out}"))
    return figure


def _text(value: object) -> str:
    text = printable(spelt(value))
    return (text if len(text) <= 70 else text[:67] + "...").replace("$", r"\$")


def _is_numeric(values: Sequence[Any]) -> bool:
    return all(type(value) in (int, float) for value in values)


def _values(rows: Rows, name: str) -> list[Any]:
    values = list(dict.fromkeys(row[name] for row in rows))
    return sorted(values) if _is_numeric(values) else values


def _groups(rows: Rows, names: Sequence[str]) -> dict[str, list[Mapping[str, Any]]]:
    groups: dict[str, list[Mapping[str, Any]]] = {}
    for row in rows:
        groups.setdefault(", ".join(f"{_text(n)}={_text(row[n])}" for n in names), []).append(row)
    return groups


def _draw_line(
    chart: Any, rows: Rows, x: str, y: str, places: list[Any], label: str, number: int, count: int
) -> None:
    numeric, color = _is_numeric(places), f"C{number % 10}"
    width = 0.8 / count
    # A failed point leaves a gap in its line, and a cross at the foot of the chart.
    points = sorted(
        (
            row[x] if numeric else places.index(row[x]) + (number + 0.5) * width - 0.4,
            math.nan if row[y] is None else row[y],
            has_failed(row),
            (cycles_error(row) or 0) * (y == "cycles"),
        )
        for row in rows
    )
    xs, ys = [point[0] for point in points], [point[1] for point in points]
    if numeric:
        chart.plot(xs, ys, color=color, marker=_MARKERS[number % len(_MARKERS)], markersize=5, label=label)
    else:
        chart.bar(xs, ys, width * 0.92, color=color, label=label)
    if bounds := [(place, value, value * error) for place, value, _, error in points if error]:
        chart.errorbar(*zip(*bounds, strict=True), fmt="none", ecolor="black", elinewidth=1, capsize=5)
    if failed := [place for place, _, is_failure, _ in points if is_failure]:
        # On the axis itself, so that it is not read as a value. Earlier crosses show around later ones.
        foot = {"transform": chart.get_xaxis_transform(), "clip_on": False, "gid": "failed", "zorder": 3}
        size = 7 + (2 * min(count - 1 - number, 4) if numeric else 0)
        chart.plot(failed, [0] * len(failed), "x", color=color, mew=2, markersize=size, **foot)


def _label_x(chart: Any, x: str, places: list[Any]) -> None:
    chart.set_xlabel(_text(x))
    chart.tick_params(axis="x", pad=7)
    if not _is_numeric(places):
        slant = {"rotation": 30, "ha": "right"} if sum(len(_text(p)) for p in places) > 40 else {}
        chart.set_xticks(range(len(places)), map(_text, places), **slant)
        chart.set_xlim(-0.6, len(places) - 0.4)
        return
    middle = places[len(places) // 2]
    if len(places) > 2 and places[0] > 0 and middle - places[0] < 0.4 * (places[-1] - places[0]):
        chart.set_xscale("log", base=2)
    ticks = places[:: math.ceil(len(places) / _MAX_TICKS)]
    chart.set_xticks(ticks, map(_text, ticks))
    chart.minorticks_off()


def _label_y(charts: list[Any], title: str, values: list[float]) -> None:
    if values and max(values) > 30 * min(values) > 0:
        charts[0].set_yscale("log")
    elif min(values, default=0) >= 0:
        charts[0].set_ylim(0, 1.08 * max(values, default=0) or 1)
    for chart in charts:
        chart.yaxis.set_major_formatter("{x:,.12g}")
        chart.set_ylabel(title)
        chart.set_axisbelow(True)
        chart.grid(axis="y", alpha=0.3)
        chart.spines[["top", "right"]].set_visible(False)


def _add_legend(figure: Any, charts: list[Any], lines: int) -> None:
    from matplotlib.lines import Line2D

    entries: dict[str, Any] = {}
    for chart in charts if lines > 1 else ():
        handles, labels = chart.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    entries = dict(list(entries.items())[: 2 * _MAX_LINES])
    if any(line.get_gid() == "failed" for chart in charts for line in chart.lines):
        entries["failed"] = Line2D([], [], color="black", marker="x", mew=2, linestyle="")
    if entries:
        figure.legend(entries.values(), entries.keys(), loc="outside right center", frameon=False)
