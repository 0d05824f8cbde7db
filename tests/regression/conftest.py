import pytest

from tests.helpers.manual import page, write_files


@pytest.fixture
def guide(tmp_path, monkeypatch):
    """Works in a folder that holds the guide's files."""
    monkeypatch.chdir(tmp_path)
    write_files(page("guides/regression"))
