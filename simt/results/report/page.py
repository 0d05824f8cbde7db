"""Puts the page together. All that comes from the run is JSON, which the page's script shows as text."""

import base64
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from simt.results.check import Against
from simt.results.export import write_file
from simt.results.folder import REPORT_START
from simt.results.opening import open_run
from simt.results.report.content import describe_run
from simt.results.report.markup import html_of
from simt.results.report.summary import run_summary
from simt.results.report.verdict import judge
from simt.results.run import Run
from simt.support.arrays import FilePath
from simt.support.errors import SimtError
from simt.support.float_mode import ieee_arithmetic

_ASSETS = Path(__file__).parent / "assets"
_SCRIPTS = "basics plots source elements colours cells maps tiles timeline roofline tables page"
_TILE_CELLS = 1 << 16


@ieee_arithmetic()
def report(
    run: Run | FilePath,
    *,
    against: Against | None = None,
    out: FilePath | None = None,
) -> str:
    """A self-contained HTML page on a run or a run folder, also written to the file `out` if that is given.

    Tiles are compared with `against`, which is what `check` takes, or else with the kernel's own references.
    """
    if out is not None and Path(out).suffix.lower() not in (".html", ".htm"):
        raise SimtError("a report is a web page", str(out), "end the name with .html")
    run = run if isinstance(run, Run) else open_run(run)
    content = describe_run(run, *judge(run, against), _TILE_CELLS)
    page = page_of(content) + f"<noscript>{html_of(run_summary(content))}</noscript>\n"
    if out is not None:
        write_file(Path(out), page.encode())
    return page


def page_of(content: Mapping[str, Any]) -> str:
    script = "".join(_asset(f"{name}.js") for name in _SCRIPTS.split())
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    data = json.dumps(content, separators=(",", ":")).replace("<", "\\u003c")
    return f"""{REPORT_START.decode()}<html lang="en">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>simt report</title>
<style>{_asset("page.css")}</style>
<body><script type="application/json" id="run">{data}</script>
<script>{script}</script>
"""


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")
