"""A sweep as a notebook shows it."""

from collections.abc import Mapping, Sequence
from typing import Any

from simt.results.report.markup import Part, bar, headline, html_of, paragraph, table, tag, toned
from simt.sweeps.plot import main_measure
from simt.sweeps.rows import count_text, has_failed, is_stage, spelt

_MAX_ROWS = 60
_MAX_STAGES = 8


def sweep_html(
    rows: Sequence[Mapping[str, Any]], axes: Sequence[str], best: Mapping[str, Any] | None, verdict: str
) -> str:
    passed, measure = sum(row["status"] == "ok" for row in rows), main_measure(rows)
    most = max((row[measure] or 0 for row in rows), default=0)
    stages = [name for name in (best or ()) if is_stage(name) and name.endswith(".cycles")]
    stages = sorted(stages, key=lambda name: -max(row[name] or 0 for row in rows))[:_MAX_STAGES]
    reasons = [name for name in ("reason", "sampling.reason") if any(row.get(name) for row in rows)]

    def cells(row: Mapping[str, Any]) -> list[Part]:
        counts = ["" if row[name] is None else count_text(row, name) for name in (measure, *stages)]
        return [
            *(spelt(row[axis]) for axis in axes),
            tag("b", toned("good", "best"))
            if row is best
            else toned("bad", row["status"])
            if has_failed(row)
            else row["status"],
            counts[0],
            bar(row[measure] / most, "good" if row is best else "accent") if row[measure] else None,
            *counts[1:],
            *(str(row[name] or "") for name in reasons),
        ]

    if len(rows) > _MAX_ROWS:  # then the fastest are those to see
        rows = sorted(rows, key=lambda row: (row["status"] != "ok", row[measure] or 0))
    names = [name.removeprefix("stages.").removesuffix(".cycles") for name in stages]
    heading = [*axes, "status", measure.replace("_", " "), "", *names]
    heading += ["reason" if name == "reason" else "timed whole, as" for name in reasons]
    return html_of(
        [
            headline(
                "good" if 0 < passed == len(rows) else "bad", f"{passed:,} of {len(rows):,} ok", verdict
            ),
            table(heading, [cells(row) for row in rows[:_MAX_ROWS]], left_out=max(len(rows) - _MAX_ROWS, 0)),
            paragraph(toned("faint", "The costliest stages are in warp cycles.")) if stages else None,
        ]
    )
