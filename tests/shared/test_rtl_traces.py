"""The logs of Virgo's RTL, followed and imported."""

from pathlib import Path

import pytest

import simt

VIRGO = Path(__file__).resolve().parents[3] / "shared" / "timing-virgo"
pytestmark = pytest.mark.skipif(not VIRGO.is_dir(), reason="needs ../shared")


@pytest.mark.parametrize("functional", [False, True])
@pytest.mark.parametrize(("program", "instructions"), [("values/divide", 632), ("kernels/vector_add", 4209)])
def test_every_instruction_agrees(program, instructions, functional):
    log = VIRGO / "logs" / f"{Path(program).name}.log.gz"
    run = simt.run(
        VIRGO / f"{program}.elf", config="virgo-flash-ideal", functional=functional, against_trace=log
    )
    run.assert_ok()
    assert (run.against_trace["whole"], run.against_trace["agreed"]) == (True, instructions)


def test_a_divider_that_rounds_correctly_is_found_out():
    log, options = (
        VIRGO / "logs/divide.log.gz",
        {"config": "virgo-flash-ideal", "settings": {"fpu.divider": "ieee"}},
    )
    run = simt.run(VIRGO / "values/divide.elf", against_trace=log, **options)
    (finding,) = run.findings
    assert (finding["what"], int(finding["simt"], 16) - int(finding["trace"], 16)) == ("result", 1)
    assert not simt.check(run, simt.import_trace(log)).checks["d0"]
