import inspect

import pytest

import simt
from simt.cli import main
from simt.launch.options import JOB_OPTIONS, RUN_OPTIONS
from simt.regression.cases import read_cases

OPTIONS = {*JOB_OPTIONS, *RUN_OPTIONS}
SWITCHED = {"functional": True, "strict": False, "sanitize": True, "profile": False, "max_cycles": 10**6}


def test_run_takes_every_option():
    for_one_run = {"kernel", "gdb", "on_progress", "on_output"}
    assert inspect.signature(simt.run).parameters.keys() - for_one_run == OPTIONS


@pytest.mark.parametrize(
    ("command", "without"),
    [("run", ""), ("sweep", "probes trace"), ("jitter", "jitter sample stop_at out trace")],
)
def test_a_command_lacks_only_the_options_that_mean_nothing_to_it(command, without):
    assert OPTIONS - {each.name for each in main.get_command(None, command).params} == set(without.split())


def test_jitter_gives_the_options_to_each_run():
    runs = []
    assert simt.jitter("vector_add", runs=1, on_run=runs.append, **SWITCHED)
    assert [{name: run.options[name] for name in SWITCHED} for run in runs] == [SWITCHED] * 2


def test_a_golden_case_takes_them(tmp_path):
    lines = [f"{name} = {str(value).lower()}" for name, value in SWITCHED.items()]
    (tmp_path / "cases.toml").write_text("\n".join(["[vector_add]", *lines]))
    assert read_cases(tmp_path)["vector_add"].arguments == {"kernel": "vector_add", **SWITCHED}
