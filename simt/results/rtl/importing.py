"""From an RTL trace's stores to a run."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from simt.launch.job import Job
from simt.launch.options import ConfigSource, read_options
from simt.launch.placement import add_tile, parse_dump
from simt.launch.tile_spec import TileSpec
from simt.program import Program, Segment, load_program
from simt.results.rtl.memory import StoredMemory
from simt.results.rtl.opening import open_trace
from simt.results.rtl.trace import counted, no_trace
from simt.results.run import Run
from simt.results.saving import prepare_folder, save_run
from simt.results.tiles import TileRecord, collect_tiles
from simt.support.arguments import path_of
from simt.support.arrays import FilePath
from simt.support.errors import SimtError
from simt.target.config import load_config

_NO_PROGRAM = Program("", 0, (Segment(0, b"", 4, False),), b"")


def import_trace(
    trace: FilePath,
    *,
    out: FilePath | None = None,
    dumps: Mapping[str, str] | None = None,
    program: FilePath | None = None,
    config: ConfigSource | None = None,
) -> Run:
    """The stores in Virgo's text log or Radiance's SQLite trace, plain or gzipped, as a run.

    `program` is the ELF that ran, for its symbols and source lines. `config` says how cores form clusters,
    if not as in `virgo-flash` or `muon`. A folder is written only if `out` is given.
    """
    path = path_of("the trace", trace)
    wanted, options = read_options(out=out, dumps=dumps, **({} if config is None else {"config": config}))
    loaded = None if program is None else load_program(path_of("the program", program))
    job = Job(loaded or _NO_PROGRAM)
    for name, text in wanted.dumps.items():
        add_tile(job, _parse_dump(job.program, name, text))
    with open_trace(path) as source:
        machine = load_config(wanted.config if config else "muon" if source.is_muon else "virgo-flash")
        cores = machine["cores"]
        memory = StoredMemory(job.tiles, 1 if machine["smem.scope"] == "core" else cores)
        stores = source.stores()
        if options.out is not None:
            prepare_folder(options.out)
        for store in stores:
            memory.apply(store, store.cluster * cores + store.core)
    if not (source.store_count or source.instruction_count):
        raise no_trace(path, source.cut or "it has no store and no instruction")
    tiles = _tiles(memory, job.tiles)
    run = Run(
        kernel=path.name,
        status="ok",
        cycles=source.cycles,
        marked_cycles=source.marked_cycles,
        warp_instructions=source.instruction_count,
        notes=[*source.notes(), *_notes(memory, tiles)],
        config={"name": "the RTL"},
        program=_described(loaded),
        tile_records=tiles,
        image=None if loaded is None else loaded.image,
        imported={**source.facts(), "stores": source.store_count},
    )
    return run if options.out is None else save_run(run, options.out)


def _parse_dump(program: Program, name: str, text: str) -> TileSpec:
    try:
        return parse_dump(program, name, text)
    except SimtError as error:
        if program is _NO_PROGRAM and "no symbols" in error.cure:
            cure = "a trace has no symbols: give an address, or the ELF as --program"
            raise SimtError(error.cause, f"the dump {name}={text}", cure) from None
        raise


def _described(program: Program | None) -> dict[str, Any]:
    if program is None:
        return {"name": "", "kind": None, "sha256": "", "compiler": None}
    return {"name": program.name, "kind": program.kind, "sha256": program.sha256, "compiler": None}


def _tiles(memory: StoredMemory, specs: list[TileSpec]) -> dict[str, TileRecord]:
    tiles = collect_tiles(memory, specs)
    for tile in sorted(tiles.values(), key=lambda tile: tile.size):
        if not tile.alias_of and tile.size == tile.values.nbytes:
            writers = memory.writers(tile.address or 0, tile.size, tile.values.itemsize)
            tiles[tile.name] = replace(tile, writers=writers)
    return tiles


def _notes(memory: StoredMemory, tiles: Mapping[str, TileRecord]) -> list[dict[str, Any]]:
    texts = [
        f"the trace has no store to '{name}'; it cannot show what the host or a matrix unit wrote"
        for name, tile in tiles.items()
        if not tile.written.any() and not tile.alias_of
    ]
    if not tiles:
        texts.append("the trace has no store to the tiles d0 to ef; --dump keeps other memory")
    if memory.unknown_words:
        texts.append(
            f"{counted(memory.unknown_words, 'stored word')} had unknown digits, and count as unwritten"
        )
    if memory.merged_stores:
        texts.append(
            f"in {counted(memory.merged_stores, 'store')}, lanes write different bytes of one global word. "
            "The tiles have what the core sent, but the RTL's coalescer keeps only the lowest lane's bytes"
        )
    return [{"kind": "trace", "message": text} for text in texts]
