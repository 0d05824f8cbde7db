"""The tutorial's examples, as one script."""

import re
import runpy
from pathlib import Path


def test_the_examples_run(tmp_path, capsys):
    page = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text()
    script = tmp_path / "tutorial.py"
    script.write_text("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)))
    runpy.run_path(str(script))
    assert re.search(r"^64 \d+ .*'softmax': \d+", capsys.readouterr().out, re.MULTILINE)
