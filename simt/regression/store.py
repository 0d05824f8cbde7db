"""A golden on disk: a run folder with only tiles and counts, and a manifest.

An update first puts the whole new golden in a hidden folder inside the old one, and only then replaces the
files that differ. Whenever it is cut short, one of the two is whole.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from simt.results.folder import MANIFEST, RECORD, is_run_folder, locked, read_record
from simt.results.manifest import manifest_text
from simt.results.opening import open_run
from simt.results.run import Run
from simt.results.saving import save_run
from simt.support.errors import SimtError
from simt.support.paths import write_atomically

_PENDING = ".simt-update"
_SCRAP = ".simt-scrap"  # its name while it is being made or removed, and so is not whole
_ELSEWHERE = "move it away, or rename the case"


def open_golden(folder: Path) -> Run | None:
    """The golden in `folder`, if there is one. Raises SimtError if it is damaged."""
    if is_run_folder(folder / _PENDING):
        folder /= _PENDING
    if not is_run_folder(folder) and not os.path.lexists(folder / MANIFEST):
        return None
    golden = open_run(folder)
    if golden.problems(may_stop=True):
        raise SimtError("the stored run did not end well", str(folder), "update the golden")
    if golden.is_estimate:
        raise SimtError("the stored run's cycles are an estimate", str(folder), "update the golden")
    return golden


def store_golden(run: Run, folder: Path) -> None:
    golden = _bare(run)
    with _writing(folder), tempfile.TemporaryDirectory() as scratch:
        _finish_update(folder)
        _refuse_others_files(folder)
        save_run(golden, Path(scratch))
        Path(scratch, MANIFEST).write_bytes(manifest_text(golden).encode())
        shutil.copytree(scratch, folder / _SCRAP)
        (folder / _SCRAP).rename(folder / _PENDING)
        _finish_update(folder)


def complete_golden(golden: Run, folder: Path) -> None:
    """Give an unchanged golden what it may lack: the end of an update, or a manifest."""
    with _writing(folder):
        _finish_update(folder)
        if not os.path.lexists(folder / MANIFEST):
            write_atomically(folder / MANIFEST, manifest_text(golden).encode())


def _bare(run: Run) -> Run:
    """The run without what is bulky, repeated or different on each host."""
    kept = "kernel status stopped cycles marked_cycles warp_instructions useful_macs config options params"
    return Run(
        **{name: getattr(run, name) for name in kept.split()},
        sampling=run.sampling,
        program={**run.program, "sha256": None},
        tile_records={
            name: replace(tile, expected=None, writers=None) for name, tile in run.own_tiles.items()
        },
    )


def _finish_update(folder: Path) -> None:
    pending = folder / _PENDING
    if not pending.is_dir():
        return
    new = _listed_files(pending)
    for name in set(_listed_files(folder)).difference(new):
        (folder / name).unlink()
    (folder / "tiles").mkdir(exist_ok=True)
    for name in [MANIFEST, *new, RECORD]:
        content, file = (pending / name).read_bytes(), folder / name
        if not file.is_file() or file.read_bytes() != content:
            file.parent.mkdir(exist_ok=True)
            write_atomically(file, content)
    shutil.rmtree(pending.rename(folder / _SCRAP))


def _listed_files(folder: Path) -> list[str]:
    """The files that the folder has and its record lists. No others are simt's to remove."""
    listed = []
    with suppress(SimtError):
        listed = read_record(folder)["files"]
    present = (file for pattern in ("*", "*/*") for file in folder.glob(pattern) if file.is_file())
    return [name for file in present if (name := file.relative_to(folder).as_posix()) in listed]


def _refuse_others_files(folder: Path) -> None:
    if os.path.lexists(folder / MANIFEST):
        return
    if is_run_folder(folder):
        try:
            read_record(folder)
        except SimtError as error:
            raise SimtError(f"cannot replace this golden: {error.cause}", error.place, _ELSEWHERE) from error
        return
    for file in [*folder.glob("*"), *folder.glob("tiles/*"), *folder.glob("written/*")]:
        if file.suffix.lower() in (".npy", ".bin"):
            raise SimtError(
                "a golden here would hide an array that simt did not write", str(file), _ELSEWHERE
            )


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder, writing=True):
            shutil.rmtree(folder / _SCRAP, ignore_errors=True)
            try:
                yield
            finally:
                shutil.rmtree(folder / _SCRAP, ignore_errors=True)
    except OSError as error:
        cause = f"cannot write the golden: {error.strerror or error}"
        raise SimtError(cause, str(folder), "make room for it in a folder that you can write to") from error
