import pytest

from simt import SimtError
from simt.target.config import load_config
from simt.target.config.schema import RULES
from simt.target.formats import FORMATS, NumberFormat
from simt.target.target import target_for


def test_units_count_only_where_a_program_can_reach_them():
    def units(settings):
        return target_for(load_config("virgo-flash", {"smem.window_kib": 256, **settings})).gemmini.units

    # The registers start 12 KiB after shared memory.
    assert [units({"smem.size_kib": size}) for size in (243, 244)] == [1, 0]
    assert units({"smem.size_kib": 128, "smem.scope": "core"}) == 0


def test_formats_are_ordered_by_width_and_not_by_name(monkeypatch):
    with pytest.raises(SimtError, match="narrower"):
        load_config("virgo-flash", {"gemmini.partial_sum": "fp16"})
    monkeypatch.setitem(FORMATS, "fp8", NumberFormat("f8", 8))
    [rule] = [rule for rule in RULES if "narrower" in rule.need]
    assert rule.holds("fp8", "fp16", "fp32")
    assert not rule.holds("fp16", "fp32", "fp8")
