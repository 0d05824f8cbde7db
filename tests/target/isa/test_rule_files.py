import re

import pytest

from simt.support.errors import SimtError
from simt.support.paths import data_dir
from simt.target.isa.choices import BarrierCount, CsrRole, Leader
from simt.target.isa.rules import load_rules, read_rules

MUON = (data_dir("isa") / "rules" / "muon.toml").read_text(encoding="utf-8")


def test_choices_are_enums_and_runs_of_csrs_are_spelt_out():
    assert load_rules("vortex").barrier_count is BarrierCount.EACH_CORE
    muon = load_rules("muon")
    assert muon.leader is Leader.LOWEST
    assert [muon.csr_roles().get(number) for number in (0x300, 0x305, 0x306)] == [CsrRole.STORED] * 2 + [None]
    assert muon.csr_values[0x301] == 0x40801160


@pytest.mark.parametrize(
    ("old", "new", "cause", "cure"),
    [
        ('"lowest"', '"lowset"', "leader cannot be 'lowset'", "one of highest, lowest"),
        ("leader =", "leeder =", "unknown key 'leeder'", "did you mean 'leader'"),
        ("split_depth = 8", "", "'split_depth' is missing", "give it a value"),
        ("split_depth = 8", "split_depth = 33", "split_depth cannot be 33", "from 0 to 32"),
        ("reconverges = false", 'reconverges = "no"', "reconverges cannot be 'no'", "true or false"),
        ("device_bytes", "devise_bytes", "'shared_space.devise_bytes'", "did you mean 'device_bytes'"),
        ("[[0x40000, 0x80000],", "[[0x40000],", "shared_space.matrix_unit cannot be", "a list of 2"),
        ("[[0x40000, 0x80000],", "[" + "[0, 4]," * 4, "matrix_unit cannot be", "at most 4"),
        ("hart =", "heart =", "a key of csrs cannot be 'heart'", "hart"),
        ("[0xF14]", "[0x1F14]", "csrs.hart cannot be 7956", "from 0 to 4095"),
        ('title = "Muon"', "title = 1", "title cannot be 1", "text"),
        ('title = "Muon"', "title = Muon", "not valid TOML", "line 2"),
    ],
)
def test_a_mistake_is_refused_with_its_cure(tmp_path, old, new, cause, cure):
    path = tmp_path / "core.toml"
    path.write_text(MUON.replace(old, new), encoding="utf-8")
    with pytest.raises(SimtError, match=re.escape(cause)) as refusal:
        read_rules(path)
    assert cure in str(refusal.value)
    assert "core.toml" in str(refusal.value)
