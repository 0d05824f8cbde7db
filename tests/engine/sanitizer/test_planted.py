"""Every planted bug is found at its lines, and its repaired twin is clean, in both kinds of run."""

import re
from pathlib import Path

import pytest

import simt
from tests.helpers.programs import both_modes

PLANTED = Path(__file__).parent / "planted"
KERNELS = sorted(PLANTED.glob("*.c"))
every_kernel = pytest.mark.parametrize("kernel", KERNELS, ids=lambda path: path.stem)


def run(kernel, timed, bug):
    config = re.search(r"Runs on ([\w-]+)", kernel.read_text())
    return simt.run(
        kernel,
        config=config[1] if config else "radiance",
        defines={"BUG": bug},
        functional=not timed,
        sanitize=True,
        reconverge="manual" if "--reconverge manual" in kernel.read_text() else "auto",
        max_cycles=10**6,
    )


def marked_lines(kernel):
    lines = enumerate(kernel.read_text().splitlines(), 1)
    return {
        (mark[1], kernel.name, number) for number, line in lines if (mark := re.search(r"<- (\S+)", line))
    }


@every_kernel
@both_modes
def test_the_bug_is_found_at_its_lines(kernel, timed):
    result = run(kernel, timed, bug=1)
    named = {
        (finding["kind"], Path(access["file"] or "").name, access["line"])
        for finding in result.findings
        for access in finding["accesses"]
    }
    assert named == marked_lines(kernel) != set()
    assert (result.status, result.exit_status) == ("ok", 1)


@every_kernel
@both_modes
def test_the_repaired_twin_is_clean(kernel, timed):
    run(kernel, timed, bug=0).assert_ok()
