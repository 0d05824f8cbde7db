"""Files that users name."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import simt
from simt.results.export import export_tile
from simt.results.tiles import TileRecord


@pytest.mark.parametrize("name", ["tiles/c.npy", "c.bin"])
def test_an_export_does_not_go_into_a_golden(tmp_path, name):
    golden = shutil.copytree(Path(__file__).parents[1] / "stored/golden", tmp_path / "golden")
    with pytest.raises(simt.SimtError, match="change a golden"):
        export_tile(TileRecord.of("c", np.ones(2, np.float32)), golden / name)


def test_an_exported_fill_that_reads_like_lines_of_text_serves_as_a_reference(tmp_path):
    tile = TileRecord.of("c", np.full(64, 0.02, np.float32))
    export_tile(tile, tmp_path / "c.bin")
    assert simt.check(simt.Run(kernel="k", status="ok", tile_records={"c": tile}), tmp_path)
