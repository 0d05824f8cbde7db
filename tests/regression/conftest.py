import re
from pathlib import Path

import pytest

GUIDE = Path(__file__).parents[2] / "docs" / "regression.md"


@pytest.fixture
def guide(tmp_path, monkeypatch):
    """Works in a folder that holds the guide's files, and gives the guide's text."""
    monkeypatch.chdir(tmp_path)
    Path("golden").mkdir()
    page = GUIDE.read_text()
    for name, source in re.findall(r"^`([\w/]+\.\w+)`:\n\n```\w+\n(.*?)```", page, re.S | re.M):
        Path(name).write_text(source)
    return page
