from fnmatch import filter as matching

import pytest

import simt
from simt import load_config
from simt.target.config.schema import KEYS
from simt.target.config.unused import UNUSED


def _noted(*arguments):
    return [note["message"].split()[0] for note in load_config(*arguments).notes]


def test_each_pattern_names_some_key():
    assert all(matching(KEYS, pattern) for row in UNUSED for pattern in row.keys)


@pytest.mark.parametrize("name", simt.catalog()["configs"])
def test_a_built_in_or_stored_machine_has_no_notes(name):
    assert _noted(name) == _noted(load_config(name).to_dict()) == []


def test_a_key_is_noted_only_where_it_has_no_effect():
    assert _noted("radiance", {"l2.ways": 4}) == []
    assert _noted("radiance", {"l2.ways": 4, "l2.size_kib": 0}) == ["l2.ways"]
    assert _noted("vortex", {"gemmini.units": 1, "tensor.style": "none"}) == ["gemmini.units"]


def test_a_files_own_keys_are_noted_through_what_extends_it(tmp_path):
    (tmp_path / "base.toml").write_text('extends = "vortex"\nl2.ways = 2\nl2.hit_cycles = 4')
    (tmp_path / "mine.toml").write_text('extends = "base.toml"\nwarps = 2')
    assert _noted(tmp_path / "mine.toml") == _noted(load_config(tmp_path / "mine.toml")) == ["l2.ways"]
    assert _noted(tmp_path / "mine.toml", {"l2.size_kib": 64}) == []


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("vortex", {"smem.banks": 8, "smem.unaligned": "crossbar", "smem.arbiter": "round-robin"}),
        ("vortex", {"l2.hit_cycles": 900, "bus.arbiter_cycles": 50, "coalescer.merge_cycles": 8}),
        ("vortex", {"l2.line_bytes": 16, "dram.line_cycles": 500, "dram.banks": 1, "clock_mhz": 10}),
        ("radiance", {"l2.hit_cycles": 1, "l1i.port_cycles": 0, "l1d.port_cycles": 1, "l1i.port_queue": 1}),
        ("radiance", {"cluster_cache.hit_cycles": 900, "fpu.exp_stages": 30, "tensor.fp16_rounding": "fp32"}),
    ],
)
def test_noted_keys_leave_the_cycles_alone(name, settings):
    params = {"seqlen": 16, "head_dim": 8, "dumps": False}
    plain, changed = (
        simt.run("flash_attention", params=params, config=name, settings=s) for s in ({}, settings)
    )
    assert changed.cycles == plain.cycles
    added = [note for note in changed.notes if note not in plain.notes]
    assert [note["message"].split()[0] for note in added] == list(settings)
