"""The pytest plug-in. pytest loads it whenever it starts, so the rest of simt is imported only on use."""

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from simt.regression.fixture import GoldenFixture

_STORED = "simt_golden"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("simt").addoption(
        "--simt-update", action="store_true", help="Store the goldens of the tests that use simt_golden."
    )


@pytest.fixture
def simt_golden(request: pytest.FixtureRequest) -> "GoldenFixture":
    """`simt_golden(run)` fails unless a simt run has the tiles and cycles that --simt-update stored."""
    from simt.regression.fixture import GoldenFixture

    test = request.node
    # Not from the node's id, to which xdist may add a group.
    classes = [node.name for node in test.listchain() if isinstance(node, pytest.Class)]
    return GoldenFixture(
        test.path,
        "::".join([*classes, test.name]),
        update=request.config.getoption("simt_update"),
        # A report's properties reach the terminal from xdist's workers too.
        on_stored=lambda text: test.user_properties.append((_STORED, text)),
    )


def pytest_exception_interact() -> None:
    """`simt.run` answers Ctrl-C by returning, and the test that then fails must be the last."""
    from simt.support.interrupts import pass_on_ctrl_c

    pass_on_ctrl_c()


def pytest_terminal_summary(terminalreporter: "pytest.TerminalReporter", config: pytest.Config) -> None:
    if not config.getoption("simt_update"):
        return
    reports = [report for group in terminalreporter.stats.values() for report in group]
    stored = [
        str(text)
        for report in reports
        if isinstance(report, pytest.TestReport) and report.when == "teardown"
        for key, text in report.user_properties
        if key == _STORED
    ]
    terminalreporter.section("simt goldens")
    for text in sorted(stored):
        terminalreporter.line(text)
    terminalreporter.line(f"{len(stored)} stored" if stored else "none changed")
