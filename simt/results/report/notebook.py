"""Results as a notebook shows them. A run's page is in a frame, so that it and the notebook never meet."""

import base64
import io
from collections.abc import Iterable, Iterator

import numpy as np

from simt.results.diff.runs import RunDiff
from simt.results.diff.tables import diff_tables
from simt.results.elements import compare_elements
from simt.results.report.blocks import Blocks, interest_of
from simt.results.report.content import describe_run
from simt.results.report.markup import (
    TONES,
    Part,
    callout,
    folded,
    headline,
    html_of,
    paragraph,
    table,
    tag,
    toned,
)
from simt.results.report.page import page_of
from simt.results.report.summary import run_summary, tile_table
from simt.results.report.verdict import judge
from simt.results.run import Run
from simt.results.tile_checks import Check, Comparison
from simt.results.tiles import TileRecord
from simt.support.float_mode import ieee_arithmetic

_TILE_CELLS = 1 << 14  # fewer than a report has, as a notebook stores each output
_PICTURE_PIXELS, _LEAST_CELL_PIXELS = 256, 4
_RIGHT_COLOUR, _UNWRITTEN_COLOUR = "#dfe3ea", "#3b3f47"
_DIFF_ROWS, _DIFF_LINES = 20, 60


@ieee_arithmetic()
def run_html(run: Run) -> str:
    content = describe_run(run, *judge(run, None), _TILE_CELLS)
    style = "width:100%;height:720px;border:0;resize:vertical"
    frame = tag("iframe", srcdoc=page_of(content), sandbox="allow-scripts", title="simt report", style=style)
    return html_of([*run_summary(content), folded("The whole report (in a trusted notebook)", frame)])


def check_html(check: Check) -> str:
    return html_of([_checks_table([check])])


@ieee_arithmetic()
def comparison_html(comparison: Comparison) -> str:
    tone, word = ("good", "pass") if comparison else ("bad", "fail")
    unchecked = ", ".join(comparison.unchecked)
    return html_of(
        [
            headline(tone, word, "Check of tiles"),
            callout(tone, str(comparison)),
            *(_picture(*comparison.first_pair) if comparison.first_pair else ()),
            _checks_table(comparison.checks.values()),
            paragraph(toned("warn", f"Not in the reference: {unchecked}")) if unchecked else None,
        ]
    )


def _checks_table(checks: Iterable[Check]) -> Part:
    return tile_table([(check.tile, bool(check), check.message) for check in checks])


def _picture(got: TileRecord, want: TileRecord) -> Iterator[Part]:
    """Where a tile fails."""
    from matplotlib.colors import to_rgba_array
    from matplotlib.image import imsave

    if not (compared := compare_elements(got, want, want.tolerance)):
        return
    blocks = Blocks.of(compared.got, (_PICTURE_PIXELS // _LEAST_CELL_PIXELS) ** 2)
    cells = blocks.pick(interest_of(compared.got, compared))
    colours = to_rgba_array([_RIGHT_COLOUR, _UNWRITTEN_COLOUR, TONES["bad"]])
    pixels = np.zeros((*blocks.shape, 4))
    pixels.reshape(-1, 4)[: cells.size] = colours[
        np.where(compared.wrong, 2, compared.unwritten).ravel()[cells]
    ]
    scale = max(_PICTURE_PIXELS // max(blocks.shape), _LEAST_CELL_PIXELS)
    imsave(png := io.BytesIO(), pixels.repeat(scale, axis=0).repeat(scale, axis=1), format="png")
    caption = f"{got.name}, {compared.got.form}: wrong elements are red, and unwritten ones dark"
    source = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
    yield paragraph(tag("img", src=source, alt=caption))
    yield paragraph(toned("faint", caption))


def diff_html(diff: RunDiff) -> str:
    runs = f"A is {diff.a.kernel} ({diff.a.status}), B is {diff.b.kernel} ({diff.b.status})"
    parts: list[Part] = [headline("accent", "A \u2192 B", runs), callout("accent", str(diff))]
    for each in diff_tables(diff):
        rows = [
            [_signed(cell) if at in each.figures else cell for at, cell in enumerate(row)]
            for row in each.rows
        ]
        parts.append(table(each.heading, rows, most=_DIFF_ROWS, left_out=each.left_out))
    if edits := diff.source_diff.splitlines():
        tones = {"+": "good", "-": "bad"}
        lines: list[Part] = [toned(tones.get(line[:1], "faint"), f"{line}\n") for line in edits[:_DIFF_LINES]]
        rest = f"and {len(edits) - _DIFF_LINES:,} more lines" if len(edits) > _DIFF_LINES else None
        parts.append(folded("What changed in the source", callout("faint", *lines, rest)))
    return html_of([*parts, *(paragraph(toned("warn", note)) for note in diff.notes)])


def _signed(figure: str) -> Part:
    """Fewer cycles are good."""
    return (
        toned("good" if figure[0] == "-" else "bad", figure) if figure[:1] in "+-" and figure[1:] else figure
    )
