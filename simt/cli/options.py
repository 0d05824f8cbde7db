"""Options that several commands share. Each is named after the API's keyword that it feeds."""

from collections.abc import Container
from functools import partial

import click
from click import Option

from simt.support.errors import SimtError

repeated = partial(Option, multiple=True)
_flag = partial(Option, is_flag=True)


def _pairs(_: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> list[tuple[str, str]]:
    result = []
    for text in texts:
        name, equals, value = text.partition("=")
        if not name or not equals:
            flag = option.opts[0]
            raise SimtError(f"cannot read '{text}'", flag, f"write {flag} {option.metavar}")
        result.append((name, value))
    return result


def last_wins(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    return dict(_pairs(context, option, texts))


def _each_once(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    result: dict[str, str] = {}
    for name, value in _pairs(context, option, texts):
        if name in result:
            raise SimtError(f"'{name}' is given twice", option.opts[0], "give each name once")
        result[name] = value
    return result


def _macros(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, str | None]:
    return {name: value if equals else None for name, equals, value in (t.partition("=") for t in texts)}


def _negated(_: click.Context, __: click.Parameter, is_given: bool) -> bool:
    return not is_given


# What decides the program that a kernel turns into.
PROGRAM_OPTIONS: list[click.Parameter] = [
    Option(["--config"], default="radiance", metavar="NAME|FILE", help="The machine [radiance]."),
    repeated(["--set", "settings"], metavar="KEY=VALUE", callback=last_wins, help="One config value."),
    repeated(["-p", "params"], metavar="NAME=VALUE", callback=last_wins, help="A kernel parameter."),
    repeated(["-D", "defines"], metavar="NAME[=VALUE]", callback=_macros, help="Define a macro."),
    repeated(["-I", "include_dirs"], metavar="DIR", help="Look for headers in DIR."),
    repeated(["--source", "sources"], metavar="FILE", help="A further source of the same program."),
    repeated(["--cflag", "cflags"], metavar="FLAG", help="A further flag for the compiler."),
    Option(["--link-script"], metavar="FILE", help="Link by this script, not the SDK's."),
    Option(
        ["--reconverge"],
        metavar="auto|manual",
        help="Insert split, join and pred, or leave branches as written [auto].",
    ),
    Option(["--clang"], metavar="PATH", help="Compile with this clang, not the bundled one."),
]
DUMP_OPTION = repeated(
    ["--dump", "dumps"],
    metavar="NAME=WHERE:DTYPE:SHAPE",
    callback=_each_once,
    help="Keep memory as a tile, such as c=0xc0000000:f32:256x256.",
)
_RUN_OPTIONS = [
    *PROGRAM_OPTIONS,
    repeated(["--input", "inputs"], metavar="NAME=FILE", callback=_each_once, help="A kernel's named input."),
    Option(["--seed"], default=0, metavar="N", help="The seed of the random inputs [0]."),
    repeated(
        ["--load", "loads"],
        metavar="WHERE[:DTYPE]=FILE",
        callback=_pairs,
        help="Put a .npy or raw file at an address, a symbol or a section. DTYPE converts its elements.",
    ),
    DUMP_OPTION,
    Option(["--max-cycles"], type=float, metavar="N", help="Stop with a timeout after N cycles."),
    # Not flag_value=False, whose default differs between releases of click.
    _flag(["--no-profile", "profile"], callback=_negated, help="Keep no profile, for speed."),
    _flag(["--functional"], help="Compute results only, with no timing."),
    _flag(["--sample"], help="Time only parts of a long run, and estimate its cycles with a bound."),
    Option(
        ["--strict/--no-strict"],
        default=True,
        help="Follow the hardware at a branch that lacks split and join, or run both sides [strict].",
    ),
    _flag(["--sanitize"], help="Look for races, and for stray, stale and uninitialised accesses."),
    repeated(
        ["--probe", "probes"],
        metavar="NAME=WHERE:DTYPE:SHAPE@POINT",
        callback=_each_once,
        help="Keep memory as a tile at each pass of a stage's end or a symbol [every stage's end].",
    ),
    Option(["--stop-at"], metavar="CYCLE|POINT", help="Stop there, and show registers and masks."),
    Option(["--jitter"], type=int, metavar="SEED", help="Delay warps and memory at random, to expose races."),
    Option(["--against-trace"], metavar="FILE", help="Follow an RTL trace, and report the first difference."),
]


def run_options(*, without: Container[str | None] = ()) -> list[click.Parameter]:
    """The options of `simt run`, but for --out, the two of tracing, and the keywords in `without`."""
    return [option for option in _RUN_OPTIONS if option.name not in without]
