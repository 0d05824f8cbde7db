"""The compiler flags that a user adds, and what they make the compiler read."""

import re
from collections.abc import Sequence
from pathlib import Path

from simt.support.errors import SimtError
from simt.toolchain.flags import C, is_assembly, language_flags

_FOLDER_OPTIONS = ("-I", "-isystem", "-iquote", "-idirafter")
_FILE_OPTIONS = ("-include", "-imacros")
_WITH_PATH = re.compile(f"({'|'.join(_FOLDER_OPTIONS + _FILE_OPTIONS)})(?!-) *(.+)", re.DOTALL)
_WITH_OPERAND = (*_FOLDER_OPTIONS, *_FILE_OPTIONS, "-D", "-U")
_READS_NO_FILE = re.compile(r"-[DUO].*|-std=.*|-w|-W[\w=+-]+|-f(?!.*(profile|module))[\w+-]+|-ffp-\w+=\w+")
_NO_OBJECT = ("-E", "-S", "-M", "-MM", "-o", "-emit-llvm", "-fsyntax-only")


def anchored(cflags: Sequence[str], folder: Path) -> list[str]:
    """The flags with each path in one word with its option, and counted from `folder`."""
    flags: list[str] = []
    words = iter(cflags)
    for flag in words:
        if flag in _WITH_OPERAND:
            if not (operand := next(words, "")):
                cure = f"give that in the same --cflag or in the next, as in --cflag {flag}NAME"
                raise SimtError(f"{flag} needs a name after it", "--cflag", cure)
            flag += operand
        if flag in _NO_OBJECT or "\0" in flag or not flag:
            raise SimtError(f"the flag {flag!r} would leave nothing to link", "--cflag", "leave it out")
        # A file that is not in the folder is looked for as a header is.
        if (found := _WITH_PATH.fullmatch(flag)) and (
            found[1] in _FOLDER_OPTIONS or (folder / found[2]).is_file()
        ):
            flag = f"{found[1]}{(folder / found[2]).absolute()}"
        flags.append(flag)
    return flags


def for_source(cflags: Sequence[str], source: Path) -> list[str]:
    """A program may mix languages, and each takes only a standard of its own."""
    if is_assembly(source):
        return [flag for flag in cflags if not flag.startswith(("-std=", *_FILE_OPTIONS))]
    is_c = language_flags(source.suffix, str(source)) is C
    return [flag for flag in cflags if not flag.startswith("-std=") or ("++" not in flag) == is_c]


def searched_folders(cflags: Sequence[str]) -> list[Path] | None:
    """Where these anchored flags have the compiler look for headers; None if they may read other files."""
    folders = []
    for flag in cflags:
        if found := _WITH_PATH.fullmatch(flag):
            folders.append(Path(found[2]) if found[1] in _FOLDER_OPTIONS else Path.cwd())
        elif not _READS_NO_FILE.fullmatch(flag):
            return None
    return folders
