import pytest
from click.testing import CliRunner

from benchmarks import figures


@pytest.mark.parametrize("name", figures.QUICK)
def test_a_figure_is_up_to_date(name):
    result = CliRunner().invoke(figures.main, ["--check", name], catch_exceptions=False)
    assert result.exit_code == 0, result.output


def test_each_figure_stands_once_and_has_a_source():
    texts = [page.read_text(encoding="utf-8") for page in figures.PAGES]
    marked = [block["name"] for text in texts for block in figures.BLOCK.finditer(text)]
    assert sorted(marked) == sorted([*figures.QUICK, *figures.SLOW, *figures.against_rtl(figures.ROOT)])


def test_a_stale_figure_fails_the_check_until_it_is_rewritten(tmp_path, monkeypatch):
    page, stale = tmp_path / "page.md", "Keys:\n<!-- figure config-keys -->\nold\n<!-- end -->\nAfter\n"
    page.write_text(stale)
    monkeypatch.setattr(figures, "PAGES", [page])

    def status(line):
        return CliRunner().invoke(figures.main, line).exit_code

    assert (status("--quick --check"), page.read_text()) == (1, stale)
    assert (status("--quick"), status("--quick --check")) == (0, 0)
    assert "| `cores` | 1 to 16 |" in page.read_text(encoding="utf-8")
    assert page.read_text(encoding="utf-8").endswith("|\n<!-- end -->\nAfter\n")
