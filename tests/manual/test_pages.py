"""The manual shows the whole interface, and what it points to is there."""

import re
from pathlib import Path

import pytest

import simt
from benchmarks.figures import PAGES
from simt import attention, lang
from simt.cli import main
from tests.helpers.manual import ROOT, page

TEXTS = {path: path.read_text(encoding="utf-8") for path in [*PAGES, ROOT / "CHANGELOG.md"]}


def prose(path):
    return re.sub(r"^```.*?^```", "", TEXTS[path], flags=re.S | re.M)


def links(path):
    for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(path))):
        file, _, anchor = link.partition("#")
        yield (path.parent / file).resolve() if file else path, anchor


def anchors(path):
    headings = re.findall(r"^#+ (.*)", prose(path), re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize(
    ("package", "name"),
    [(simt, "reference/api"), (lang, "reference/language"), (attention, "reference/kernels")],
)
def test_every_public_name_is_shown(package, name):
    assert [word for word in package.__all__ if not re.search(rf"[`@. ]{word}[`(]", page(name))] == []


def test_every_command_and_flag_is_shown():
    text = page("reference/cli")
    main.load()
    for name, command in main.commands.items():
        flags = [flag for option in command.params for flag in option.opts if flag.startswith("-")]
        assert f"simt {name}" in text
        assert [flag for flag in flags if not re.search(rf"[` ]{flag}[` ]", text)] == []


def test_every_built_in_kernel_is_shown():
    assert [name for name in simt.catalog()["kernels"] if f"`{name}`" not in page("reference/kernels")] == []


@pytest.mark.parametrize("path", TEXTS, ids=lambda path: path.stem)
def test_links_lead_somewhere(path):
    broken = [
        (target.name, anchor)
        for target, anchor in links(path)
        if not target.exists() or (anchor and anchors(target).count(anchor) != 1)
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    assert set(TEXTS) - {target for target, _ in links(ROOT / "README.md")} == {ROOT / "README.md"}


def test_the_files_that_pages_name_exist():
    folders = "simt|kernels|configs|isa|benchmarks|docs"
    named = {name for path in PAGES for name in re.findall(rf"`((?:{folders})/[\w./-]*)`", TEXTS[path])}
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_the_pages_that_code_names_exist():
    sources = [*ROOT.glob("simt/**/*.py"), *ROOT.glob("kernels/**/*.[hp]*[py]"), *ROOT.glob("kernels/**/*.h")]
    named = {name for path in sources for name in re.findall(r"docs/[\w/-]+\.md", path.read_text("utf-8"))}
    assert named and {Path(name) for name in named} <= {path.relative_to(ROOT) for path in PAGES}
