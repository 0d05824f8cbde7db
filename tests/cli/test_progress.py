import io

import pytest
from rich.console import Console

from simt.cli import progress, terminal


def shown(monkeypatch, *, is_terminal=True, quiet_seconds=0.0, timed=True):
    screen = io.StringIO()
    console = Console(file=screen, force_terminal=is_terminal, width=100, _environ={"TERM": "xterm"})
    for module in (progress, terminal):
        monkeypatch.setattr(module, "console", lambda stderr=False: console)
    monkeypatch.setattr(progress, "_QUIET_SECONDS", quiet_seconds)
    with progress.run_display(timed=timed) as (on_progress, on_output):
        on_progress(1000, 2000)
        on_output("hello\n")
        on_progress(3000, 4000)
    return screen.getvalue()


def test_the_bar_gives_way_to_the_console_and_leaves_the_cursor_on(monkeypatch):
    before, after = shown(monkeypatch).split("hello\n")
    erase_line, show_cursor, hide_cursor = "\x1b[2K", "\x1b[?25h", "\x1b[?25l"
    assert "1,000 cycles, 2,000 warp instructions" in before
    assert "3,000 cycles" in after
    assert before.endswith(erase_line)
    assert after.endswith(erase_line)
    assert after.rindex(show_cursor) > after.rindex(hide_cursor)


def test_a_functional_run_shows_no_cycles(monkeypatch):
    text = shown(monkeypatch, timed=False)
    assert "4,000 warp instructions" in text
    assert "cycles" not in text


@pytest.mark.parametrize("options", [{"is_terminal": False}, {"quiet_seconds": 3600.0}])
def test_there_is_no_bar_in_a_pipe_or_on_a_short_run(monkeypatch, options):
    assert shown(monkeypatch, **options) == "hello\n"
