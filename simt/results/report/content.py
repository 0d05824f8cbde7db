"""All that the page says of a run, as plain data."""

from collections.abc import Mapping, Sequence
from typing import Any

from simt.results.report.cycles import describe_cycles
from simt.results.report.heading import describe_heading
from simt.results.report.heat_maps import describe_tiles
from simt.results.report.listings import describe_sources, places_in
from simt.results.report.verdict import ListedTile
from simt.results.report.writers import WriterTable
from simt.results.run import Run

_MAX_MESSAGES = 200
_MAX_CONSOLE_CHARACTERS = 20_000


def describe_run(
    run: Run, verdict: Mapping[str, Any], tiles: Sequence[ListedTile], tile_cells: int
) -> dict[str, Any]:
    writers = WriterTable(run)
    heat_maps, cycles = describe_tiles(tiles, writers, tile_cells), describe_cycles(run)
    findings, notes = _messages(run, run.findings), _messages(run, run.notes)
    blamed = places_in("\n".join([*verdict["asserts"], verdict["text"]]), run.sources)
    places = [
        *blamed,
        *(place for message in findings + notes for place in message["places"]),
        *(place for store in writers.stores.values() for place in store["places"]),
        *(
            (line["file"], line["line"])
            for line in (cycles["profile"] or {}).get("lines", ())
            if line["line"]
        ),
    ]
    return {
        **describe_heading(run, verdict),
        "verdict": {**verdict, "place": next(iter(blamed), None)},
        "config": {name: str(value) for name, value in run.config.items()},
        "program": run.program,
        "findingCount": len(run.findings),
        "noteCount": len(run.notes),
        "findings": findings,
        "notes": notes,
        "console": run.console[-_MAX_CONSOLE_CHARACTERS:],
        "consoleIsCut": len(run.console) > _MAX_CONSOLE_CHARACTERS,
        "tiles": heat_maps,
        "stores": writers.stores,
        "sources": describe_sources(run.sources, places),
        **cycles,
    }


def _messages(run: Run, items: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    return [
        {
            "kind": item["kind"],
            "text": item["message"],
            "places": list(dict.fromkeys(places_in(item["message"], run.sources))),
        }
        for item in items[:_MAX_MESSAGES]
    ]
