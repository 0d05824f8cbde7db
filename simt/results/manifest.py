"""golden.toml: a golden's counts and the hash of each tile, in a form that a review can read."""

import hashlib
import os
import tomllib
from pathlib import Path

from simt.results.folder import MANIFEST
from simt.results.run import Run
from simt.results.tiles import TileRecord
from simt.support.errors import SimtError
from simt.support.reading import decode_text, read_input

COUNTS = ("cycles", "marked_cycles", "warp_instructions")
_RESTORE = (
    "restore the golden from version control, or update it with `simt golden` or `pytest --simt-update`"
)


def fingerprint(tile: TileRecord) -> str:
    """The type, the shape, and a hash of the values and of which were written."""
    digest = hashlib.sha256(tile.values.tobytes())
    if not tile.written.all():
        digest.update(tile.written.tobytes())
    return f"{tile.form} {digest.hexdigest()[:16]}"


def manifest_text(run: Run) -> str:
    counts = [f"{name} = {count}" for name in COUNTS if (count := getattr(run, name)) is not None]
    tiles = [f'"{name}" = "{fingerprint(tile)}"' for name, tile in run.tile_records.items()]
    return "\n".join(["# Written by simt. Do not edit.", *counts, "", "[tiles]", *tiles, ""])


def verify_manifest(folder: Path, run: Run) -> None:
    """Refuse a golden whose files are not those that its manifest describes."""
    file = folder / MANIFEST
    if not os.path.lexists(file):
        return
    try:
        listed = tomllib.loads(decode_text(read_input(file, "golden's manifest", limit_mib=16)))
        tiles = dict(listed.get("tiles", {}))
    except (ValueError, TypeError, RecursionError) as error:
        raise SimtError(f"cannot read {MANIFEST}: {error}", str(file), _RESTORE) from None
    found = {name: fingerprint(tile) for name, tile in run.tile_records.items()}
    for name in found | tiles:
        if found.get(name) != tiles.get(name):
            raise SimtError(f"the stored tile '{name}' does not match its hash", str(file), _RESTORE)
    for name in COUNTS:
        if listed.get(name) != getattr(run, name):
            cause = f"{name} is {listed.get(name)} here, but {getattr(run, name)} in the golden's run.json"
            raise SimtError(cause, str(file), _RESTORE)
