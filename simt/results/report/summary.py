"""What matters most on the page, for where no script runs."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from xml.etree.ElementTree import Element

from simt.results.records.sampling import ABOUT
from simt.results.report.markup import Part, bar, callout, code, headline, paragraph, table, tag, toned

_TILES, _STAGES, _LINES, _NOTES = 12, 16, 5, 3
_SIGNS = {True: ("good", "\u2713"), False: ("bad", "\u2717"), None: ("faint", "\u2013")}


def run_summary(content: Mapping[str, Any]) -> Iterator[Part]:
    """Of what `describe_run` gives."""
    verdict = content["verdict"]
    yield headline(
        verdict["tone"],
        verdict["word"],
        content["kernel"],
        " ".join([content["setting"], *content["options"]]),
    )
    yield callout(verdict["tone"], "\n".join([*verdict["asserts"], verdict["text"]]))
    yield _quoted_line(content)
    yield paragraph(
        *(part for value, label in content["figures"] for part in (tag("b", value), f" {label} \u2003"))
    )
    if content["sampling"]:
        yield paragraph(toned("warn" if content["about"] else "faint", content["sampling"]))
    if verdict["tone"] != "good":
        yield tile_table([(tile["name"], tile["passed"], tile["message"]) for tile in content["tiles"]])
    yield from (callout("warn", note["text"]) for note in content["notes"][:_NOTES])
    if profile := content["profile"]:
        yield paragraph(profile["bottleneck"], " ", profile["roofline"]["text"])
        total = profile["total"]["cycles"]
        if any(stage["name"] != profile["noStage"] for stage in profile["stages"]):
            rows = [
                [*_entry(each, total), f"{content['about']}{each['elapsed']:,}"] for each in profile["stages"]
            ]
            yield table(["Stage", "Share", "", "Main cause", "Elapsed"], rows, most=_STAGES)
        rows = [[*_entry(each, total), code(each["text"])] for each in profile["lines"][:_LINES]]
        yield table(["Line", "Share", "", "Main cause", "Source"], rows)


def tile_table(tiles: Sequence[tuple[str, bool | None, str]]) -> Element | None:
    """Of each tile's name, whether it passed, and its message. Failures come first if not all fit."""
    tiles = sorted(tiles, key=lambda tile: tile[1] is not False) if len(tiles) > _TILES else tiles
    rows: list[list[Part]] = [[toned(*_SIGNS[passed]), name, message] for name, passed, message in tiles]
    return table(["", "Tile", "Result"], rows, most=_TILES)


def _quoted_line(content: Mapping[str, Any]) -> Element | None:
    name, line = content["verdict"]["place"] or ("", 0)
    text = dict(dict(content["sources"]).get(name, ())).get(line)
    return paragraph(toned("faint", f"{name}:{line} \u2002"), code(text.strip())) if text else None


def _entry(entry: Mapping[str, Any], total: int) -> list[Part]:
    share = entry["cycles"] / max(total, 1)
    about = ABOUT * entry["is_estimate"]
    causes = (f"{name} {about}{cycles / entry['cycles']:.0%}" for name, cycles in entry["causes"].items())
    return [entry["name"], f"{about}{share:.1%}", bar(share), next(causes, "")]
