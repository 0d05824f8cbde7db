import itertools

import numpy as np
import pytest

import simt
from simt.sweeps.plot import draw


def rows(**axes):
    points = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
    return [{"kernel": "k", "config": "c", **p, "status": "ok", "cycles": 100 * p["n"]} for p in points]


def test_a_failed_point_is_a_gap_and_a_cross():
    table = rows(causal=[False, True], n=[4, 1, 2])
    table[2] |= {"status": "fault", "cycles": None}
    (chart,) = draw(table, ["causal", "n"]).axes
    gapped, cross, whole = chart.lines
    np.testing.assert_equal(gapped.get_xydata(), [[1, 100], [2, np.nan], [4, 400]])
    assert list(cross.get_xdata()) == [2]
    assert (whole.get_label(), list(whole.get_ydata())) == ("causal=true", [100, 200, 400])


def test_more_lines_than_can_be_told_apart_become_panels():
    figure = draw(rows(a=[1, 2, 3], b=[1, 2, 3], n=[1, 2, 3, 4]), ["a", "b", "n"])
    assert [(chart.get_title(), len(chart.lines)) for chart in figure.axes] == [
        (f"a={a}", 3) for a in (1, 2, 3)
    ]


@pytest.mark.parametrize("name", ["p.png", "p.svg", "p.pdf"])
def test_a_plot_replaces_an_earlier_one(tmp_path, name):
    table = simt.Sweep(rows=rows(n=[1], label=[r"$\broken{$", "b"]))
    table.plot(tmp_path / name)
    before = (tmp_path / name).read_bytes()
    table.plot(tmp_path / name, y="n")
    assert (tmp_path / name).read_bytes() != before
    with pytest.raises(simt.SimtError, match="did you mean 'cycles'"):
        table.plot(tmp_path / name, y="cycle")
