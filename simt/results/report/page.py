"""Puts the page together. All that comes from the run is JSON, which the page's script shows as text."""

import base64
import hashlib
import json
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from simt.results.check import Against
from simt.results.export import write_file
from simt.results.folder import REPORT_START
from simt.results.opening import open_run
from simt.results.report.cycles import describe_cycles
from simt.results.report.heat_maps import describe_tiles
from simt.results.report.verdict import judge
from simt.results.run import Run
from simt.support.arrays import FilePath
from simt.support.errors import SimtError
from simt.support.float_mode import ieee_arithmetic

_ASSETS = Path(__file__).parent / "assets"
_SCRIPTS = ("basics.js", "elements.js", "marks.js", "tiles.js", "timeline.js", "tables.js", "page.js")
_MAX_MESSAGES = 200
_MAX_CONSOLE_CHARACTERS = 20_000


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
    page = _page(_describe(run, against))
    if out is not None:
        write_file(Path(out), page.encode())
    return page


def _describe(run: Run, against: Against | None) -> dict[str, Any]:
    verdict, tiles = judge(run, against)
    return {
        "kernel": run.kernel,
        "verdict": verdict,
        "params": {name: str(value) for name, value in run.params.items()},
        "config": {name: str(value) for name, value in run.config.items()},
        "program": run.program,
        "options": _options(run.options),
        "instructions": run.warp_instructions,
        "usefulMacs": run.useful_macs,
        "findingCount": len(run.findings),
        "noteCount": len(run.notes),
        "findings": [[item["kind"], item["message"]] for item in run.findings[:_MAX_MESSAGES]],
        "notes": [[item["kind"], item["message"]] for item in run.notes[:_MAX_MESSAGES]],
        "console": run.console[-_MAX_CONSOLE_CHARACTERS:],
        "consoleIsCut": len(run.console) > _MAX_CONSOLE_CHARACTERS,
        "tiles": describe_tiles(tiles),
        **describe_cycles(run),
    }


def _options(options: Mapping[str, Any]) -> list[str]:
    """The options that made the run, as they are typed."""
    words = [f"--{name}" for name in ("functional", "sanitize", "trace") if options.get(name)]
    if options.get("strict") is False:
        words.append("--no-strict")
    for name, default in (("jitter", None), ("max_cycles", None), ("seed", 0)):
        if options.get(name, default) != default:
            words += [f"--{name.replace('_', '-')}", str(options[name])]
    for name, value in options.get("defines", {}).items():
        words += ["-D", shlex.quote(f"{name}={value}")]
    for flag, name in (("--source", "sources"), ("--cflag", "cflags")):
        words += [word for value in options.get(name, ()) for word in (flag, shlex.quote(value))]
    if options.get("link_script"):
        words += ["--link-script", shlex.quote(options["link_script"])]
    if options.get("reconverge"):
        words += ["--reconverge", options["reconverge"]]
    return words


def _page(content: Mapping[str, Any]) -> str:
    script = "".join(_asset(name) for name in _SCRIPTS)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    data = json.dumps(content, separators=(",", ":")).replace("<", "\\u003c")
    return f"""{REPORT_START.decode()}
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>simt report</title>
<style>{_asset("page.css")}</style>
<body><noscript>This report needs JavaScript.</noscript>
<script type="application/json" id="run">{data}</script>
<script>{script}</script>
"""


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")
