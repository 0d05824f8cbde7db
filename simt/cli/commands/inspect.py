"""simt inspect"""

import math
from dataclasses import replace
from pathlib import Path

import click

import simt
from simt.cli import debug_view, tile_view
from simt.cli.summary import distinct_tiles, say_counts, say_ending
from simt.cli.terminal import plain, say, say_table, verdict
from simt.launch.placement import parse_shape
from simt.results.export import export_tile
from simt.results.tiles import TileRecord, reshaped
from simt.support.errors import SimtError

_MAX_PADDING = 1 << 24


@click.command("inspect")
@click.argument("folder", metavar="DIR")
@click.argument("name", metavar="[TILE]", required=False)
@click.option("--slice", "part", metavar="0:4,8:16", help="Show these elements, not the first few.")
@click.option("--shape", metavar="64x64", help="View the tile in this shape.")
@click.option("--export", metavar="FILE", help="Write the whole tile to a .npy, raw .bin or .csv file.")
@click.option(
    "--element", metavar="I,J", help="Say which cycle, warp, lane and line last wrote this element."
)
@click.option("--warp", metavar="CORE:WARP", help="Show a warp's registers, if the run was cut short.")
def inspect_command(
    folder: str,
    name: str | None,
    part: str | None,
    shape: str | None,
    export: str | None,
    element: str | None,
    warp: str | None,
) -> None:
    """List a run's tiles, or show or export one."""
    run = simt.open_run(folder)
    if warp is not None:
        if name or part or shape or export or element:
            raise SimtError("--warp shows registers, not a tile", cure="write simt inspect DIR --warp 0:3")
        debug_view.say_registers(run, debug_view.find_warp(run, warp))
        return
    if name is None:
        if part or shape or export or element:
            raise SimtError(
                "--slice, --shape, --element and --export need a tile", cure="write simt inspect DIR TILE ..."
            )
        _list_tiles(run)
        return
    tile = _in_shape(run.tile_record(name), shape) if shape else run.tile_record(name)
    if element is not None:
        if part or export:
            raise SimtError("--element shows one element", cure="leave out --slice and --export")
        say(run.describe_element(tile, debug_view.parse_index(element)))
    elif not export:
        _show_tile(run, tile, part)
    elif part:
        raise SimtError("--export writes the whole tile", cure="leave out --slice")
    else:
        export_tile(tile, Path(export))
        missing = int((~tile.written).sum())
        stand_in = "empty cells" if export.lower().endswith(".csv") else "zeros"
        gaps = f"; it has {stand_in} for the {missing:,} never written" if missing else ""
        say(f"wrote {export} ({tile.form}){gaps}")


def _list_tiles(run: simt.Run) -> None:
    say_counts(run)
    say()
    say_table(
        (
            verdict(bool(run.checks[tile.name])) if tile.name in run.checks else "-",
            label,
            f"{tile.address:#010x}",
            tile.form,
            tile_view.statistics(tile),
        )
        for label, tile in distinct_tiles(run)
    )
    if not run.tiles:
        say("  no tiles: store to 0xd0000000-0xefffffff, or run with --dump")
    if not run.ok or run.notes:
        say_ending(run)
    if run.warps:
        debug_view.say_warps(run)


def _in_shape(tile: TileRecord, text: str) -> TileRecord:
    shape = parse_shape(text, f"--shape {text}")
    surplus = math.prod(shape) - tile.values.size
    if not 0 <= surplus <= (0 if tile.typed else _MAX_PADDING):
        cause = f"'{tile.name}' has {tile.values.size:,} elements, and {text} has {math.prod(shape):,}"
        raise SimtError(cause, f"--shape {text}", "give a shape with as many")
    return replace(reshaped(tile, shape), expected=None)


def _show_tile(run: simt.Run, tile: TileRecord, part: str | None) -> None:
    axes = tile_view.select(tile.values.shape, part or "")
    say(
        plain(tile.name, "bold"),
        f": {tile.form} at {tile.address:#010x}; {tile_view.statistics(tile)}",
    )
    if (check := run.checks.get(tile.alias_of or tile.name)) is not None:
        say(verdict(bool(check)), f": {check.message}")
        if culprit := run.culprit(check):
            say(culprit)
    say()
    tile_view.say_values(tile, axes if part else tile_view.corner(tile.values.shape))
    say()
    tile_view.say_heat_map(tile, axes)
