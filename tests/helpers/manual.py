"""The manual's pages, and the examples in them."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# A fenced block, which is a file if a line of its name comes first; or an indented command.
EXAMPLE = re.compile(
    r"^(?:`(?P<file>[\w/]+\.\w+)`:\n\n)?```(?P<language>\w*)\n(?P<code>.*?)^```"
    r"|^    (?P<command>simt [^\n]*)",
    re.S | re.M,
)


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8")


def write_files(text):
    """Puts the files that a page shows in the working folder."""
    for example in EXAMPLE.finditer(text):
        if example["file"]:
            Path(example["file"]).parent.mkdir(exist_ok=True)
            Path(example["file"]).write_text(example["code"])
