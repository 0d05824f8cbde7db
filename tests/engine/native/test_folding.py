"""Stock machines get a folded copy of the clock, and no result depends on whether they do."""

from operator import attrgetter

import pytest

import simt
from simt.engine import session
from simt.engine.host.building.machine import build_machine
from simt.engine.native.folding import _find
from simt.engine.native.layout import Arena
from simt.engine.state import stock
from simt.engine.state.machine import Machine
from simt.support.paths import data_dir

CHOICES = stock.VORTEX_VALUES, stock.CLUSTER_VALUES
PROGRAM = """
volatile int words[64];
int main(void) {
    for (int i = 0; i < 64; i++) words[i] = i;
    for (int i = 0; i < 64; i++) words[i] += words[i * 5 % 64] * 3;
    return 0;
}
"""


def has_copy(machine, choices=CHOICES):
    return any(all(attrgetter(path)(machine) == value for path, value in each.items()) for each in choices)


@pytest.mark.parametrize("name", sorted(path.stem for path in data_dir("configs").glob("*.toml")))
def test_every_stock_config_with_vortexs_pipeline_has_a_copy(name):
    arena = Arena()
    machine = build_machine(arena, simt.load_config(name), 0)
    machine.is_profiled = True
    assert has_copy(machine) != machine.is_muon
    assert has_copy(machine, [stock.ONE_CLUSTER_VALUES]) == name.startswith(("radiance", "virgo-flash"))
    machine.is_profiled = False
    assert has_copy(machine, [stock.UNPROFILED_VALUES]) == name.startswith(("radiance", "virgo-flash"))


@pytest.mark.parametrize("config", ["vortex", "virgo-flash", "virgo-hopper"])
def test_the_general_code_gives_the_same_run(config, tmp_path, monkeypatch):
    def build_without_copy(*arguments):
        machine = build_machine(*arguments)
        machine.log.capacity = 1 << 16
        machine.log.events = arguments[0].array(machine.log.events._type_, machine.log.capacity)
        assert not has_copy(machine)
        return machine

    source = tmp_path / "words.c"
    source.write_text(PROGRAM)
    folded = simt.run(source, config=config)
    monkeypatch.setattr(session, "build_machine", build_without_copy)
    general = simt.run(source, config=config)
    assert folded.status == general.status == "ok"
    assert (folded.cycles, folded.counters) == (general.cycles, general.counters)


def test_a_field_of_a_struct_that_is_used_twice_cannot_be_folded():
    with pytest.raises(TypeError, match="another Replies"):
        _find(Machine, "l2.sink.mask")
