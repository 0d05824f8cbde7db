"""public.txt lists what every later release must keep. Lines may be added, and none changed or removed."""

import inspect
from dataclasses import fields, is_dataclass
from pathlib import Path

import click
import numpy as np

import simt
import simt.attention
import simt.lang
from simt.cli import main
from simt.lang._events import Event

PACKAGES = (simt, simt.lang, simt.attention)
CONSTRUCTED_BY_USERS = (simt.SimtError, simt.lang.Device, simt.lang.In, simt.lang.InOut, simt.lang.Out)


def arguments(name, function):
    """A line for each, so that a new option only adds a line."""
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for position, each in enumerate(parameters):
        bare = each.replace(annotation=each.empty)
        place = {each.POSITIONAL_ONLY: f"only {position}: ", each.POSITIONAL_OR_KEYWORD: f"{position}: "}
        yield f"{name}({place.get(each.kind, '')}{bare})"


def members(name, cls):
    names = {*dir(cls), *(each.name for each in (fields(cls) if is_dataclass(cls) else ()))}
    for member in names - set(dir(Exception)):
        if not member.startswith("_"):
            yield f"{name}.{member}"
            if inspect.isfunction(value := getattr(cls, member, None)):
                yield from arguments(f"{name}.{member}", value)


def python_names():
    for package in PACKAGES:
        for short_name in package.__all__:
            name, value = f"{package.__name__}.{short_name}", getattr(package, short_name)
            yield name
            if inspect.isclass(value):
                yield from members(name, value)
            if inspect.isfunction(value) or value in CONSTRUCTED_BY_USERS:
                yield from arguments(name, value)
    yield from (f"simt.SimtError.{name}" for name in vars(simt.SimtError("")))
    yield from members("simt.lang.Device.array()", type(simt.lang.Device().array(np.zeros(1))))
    yield from members("simt.lang.event()", Event)


def command_line():
    for name, command in main.commands.items():
        yield f"simt {name}"
        positional = [each for each in command.params if isinstance(each, click.Argument)]
        yield from (
            f"simt {name} argument {n}" + " (optional)" * (not each.required)
            for n, each in enumerate(positional)
        )
        for option in (each for each in command.params if isinstance(each, click.Option)):
            suffix = " VALUE" * (not option.is_flag) + " ..." * option.multiple
            yield from (f"simt {name} {flag}{suffix}" for flag in option.opts + option.secondary_opts)


def built_ins():
    catalog = simt.catalog()
    yield from (f"config {name}" for name in catalog["configs"])
    yield from (f"config key {key}" for key in simt.load_config())
    for name, kernel in catalog["kernels"].items():
        yield f"kernel {name}"
        yield from (f"kernel {name} -p {parameter}" for parameter in kernel["params"])
        yield from (f"kernel {name} --input {array}" for array in kernel["inputs"])


def test_the_public_surface_is_the_promised_one():
    promised = set(Path(__file__).with_name("public.txt").read_text().splitlines())
    present = {*python_names(), *command_line(), *built_ins()}
    assert sorted(promised - present) == [], "users rely on these: bring them back"
    assert sorted(present - promised) == [], "make these private, or add them to public.txt for good"


def test_no_other_module_looks_public():
    looks_public = {
        f"{package.__name__}.{file.stem}"
        for package in PACKAGES
        for file in Path(package.__file__).parent.iterdir()
        if not file.name.startswith("_") and (file.suffix == ".py" or (file / "__init__.py").exists())
    }
    assert looks_public == {"simt.attention", "simt.lang", "simt.cli", "simt.engine"}
