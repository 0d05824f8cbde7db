import numpy as np
import pytest

from tests.sweeps.project import FILES


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The working directory: a user's kernel, with a header, a module, a config and data of its own."""
    folder = tmp_path / "project"
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    np.save(folder / "x.npy", np.arange(32, dtype=np.int32))
    np.save(folder / "bias.npy", np.int32([5]))
    monkeypatch.chdir(folder)
    return folder
