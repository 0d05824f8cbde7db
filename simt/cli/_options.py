"""Options that several commands share. Each is named after the API's keyword that it feeds."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from simt._errors import SimtError

Command = TypeVar("Command", bound=Callable[..., Any])


def pairs(_: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> list[tuple[str, str]]:
    result = []
    for text in texts:
        name, equals, value = text.partition("=")
        if not name or not equals:
            flag = option.opts[0]
            raise SimtError(f"cannot read '{text}'", flag, f"write {flag} {option.metavar}")
        result.append((name, value))
    return result


def last_wins(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    return dict(pairs(context, option, texts))


def each_once(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    result: dict[str, str] = {}
    for name, value in pairs(context, option, texts):
        if name in result:
            raise SimtError(f"'{name}' is given twice", option.opts[0], "give each name once")
        result[name] = value
    return result


def _macros(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, str | None]:
    return {name: value if equals else None for name, equals, value in (t.partition("=") for t in texts)}


def repeated(*names: str, metavar: str, help: str, callback: Any = None) -> Callable[[Command], Command]:
    return click.option(*names, metavar=metavar, help=help, callback=callback, multiple=True)


def program_options(command: Command) -> Command:
    """What decides the program that a kernel turns into."""
    options: list[Callable[[Command], Command]] = [
        click.option("--config", default="radiance", metavar="NAME|FILE", help="The machine [radiance]."),
        repeated("--set", "settings", metavar="KEY=VALUE", callback=last_wins, help="One config value."),
        repeated("-p", "params", metavar="NAME=VALUE", callback=last_wins, help="A kernel parameter."),
        repeated("-D", "defines", metavar="NAME[=VALUE]", callback=_macros, help="Define a macro."),
        repeated("-I", "include_dirs", metavar="DIR", help="Look for headers in DIR."),
        click.option("--clang", metavar="PATH", help="Compile with this clang, not the bundled one."),
    ]
    for option in reversed(options):
        command = option(command)
    return command
