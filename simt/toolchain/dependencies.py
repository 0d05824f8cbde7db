"""A cache key that covers every file that a compilation reads, or looks for."""

import hashlib
import json
import os
import re
import stat
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from simt.support.errors import SimtError
from simt.support.paths import cached_bytes
from simt.toolchain.compiling import preprocess
from simt.toolchain.tools import Tool, digest

MAX_SOURCE_MIB = 256

_ENTERED_FILE = re.compile(rb'^# \d+ "((?:[^"\\\n]|\\.)*)" 1\b', re.MULTILINE)
_NAME = rb'(?:"([^"\n]*)"|<([^>\n]*)>)'
_INCLUDED_NAME = re.compile(rb"#[ \t]*(?:include|include_next|import)[ \t]*" + _NAME)
_TESTED_NAME = re.compile(rb"__has_include(?:_next)?\s*\(\s*" + _NAME)
# What the preprocessor does not report: a name that is tested through a macro, embedded data and the time.
_UNREPORTED = re.compile(
    rb'__has_include(?:_next)?\b(?!\s*\(\s*["<])|#\s*embed\b|__has_embed|__(?:DATE|TIME|TIMESTAMP)__'
)
# The assembler reports nothing, and its own macros can spell any name.
_ASSEMBLER_READS = re.compile(rb"incbin|\.include\b", re.IGNORECASE)


@dataclass(frozen=True)
class Dependencies:
    """Files, present or absent, and a key that changes when they, the compiler or its flags do."""

    command: str
    files: frozenset[str]
    key: str

    @classmethod
    def read(cls, command: str, files: Collection[str]) -> "Dependencies":
        return cls(command, frozenset(files), digest(command, [(f, _hash(f)) for f in sorted(files)]))

    def are_unchanged(self) -> bool:
        return self == self.read(self.command, self.files)


def find_dependencies(
    compiler: Tool, flags: Sequence[str], source: Path, include_dirs: Sequence[Path]
) -> Dependencies | None:
    """All that compiling `source` depends on, or None if that cannot be known.

    Which files are read depends on what is in them. So the list is itself cached, under the contents of
    the files known so far, and grown until it names nothing new. A warm call starts no process.
    """
    known = Dependencies.read(digest(compiler.fingerprint(), flags, str(source)), [str(source)])
    if source.suffix == ".s":
        return None if _ASSEMBLER_READS.search(_content(source) or b"") else known

    def scan() -> bytes:
        return json.dumps(_scan(compiler, flags, source, include_dirs)).encode()

    while True:
        listing = cached_bytes("build", f"{known.key}.json", scan, is_current=known.are_unchanged)
        found, is_complete = json.loads(listing)
        if known.files.issuperset(found):
            return known if is_complete else None
        known = Dependencies.read(known.command, known.files.union(found))


def _hash(file: str) -> bytes | None:
    content = _content(file)
    return None if content is None else hashlib.sha256(content).digest()


def _content(file: str | Path) -> bytes | None:
    """Names are left as text: most that a build looks for are absent, and a `Path` costs more than a look."""
    with suppress(OSError, ValueError):
        if stat.S_ISREG((status := os.stat(file)).st_mode):  # noqa: PTH116
            if status.st_size > MAX_SOURCE_MIB << 20:
                cause = f"the source has {status.st_size:,} bytes; the limit is {MAX_SOURCE_MIB} MiB"
                raise SimtError(cause, str(file), "check that this is the right file; give data with --load")
            with open(file, "rb", buffering=0) as stream:  # noqa: PTH123
                return stream.readall()
    return None


def _places(folders: Iterable[Path], names: Iterable[tuple[bytes, bytes]]) -> set[str]:
    """Where each name, in quotes or in angle brackets, could be."""
    texts = [os.fsdecode(quoted or angled) for quoted, angled in names]
    return {os.path.join(folder, name) for folder in map(str, folders) for name in texts}  # noqa: PTH118


def _refuse_huge_headers(source: Path, include_dirs: Sequence[Path]) -> None:
    """clang reads all of a header before it finds it too large."""
    files, tried = [source], set[str]()
    for file in files:
        places = _places((file.parent, *include_dirs), _INCLUDED_NAME.findall(_content(file) or b"")) - tried
        tried |= places
        for place in filter(os.path.isfile, sorted(places)):
            if (header := Path(place).resolve()) not in files:
                files.append(header)


def _scan(
    compiler: Tool, flags: Sequence[str], source: Path, include_dirs: Sequence[Path]
) -> tuple[list[str], bool]:
    """The files that are read and the places where a new one would be, and whether those are all."""
    _refuse_huge_headers(source, include_dirs)
    output = preprocess(compiler, flags, source)
    # Line markers spell a path as a C string.
    entered = {name.decode("unicode_escape").encode("latin-1") for name in _ENTERED_FILE.findall(output)}
    files = {source} | {Path(os.fsdecode(name)) for name in entered if not name.startswith(b"<")}
    texts = [*map(os.fsencode, flags), *(_content(file) or b"" for file in files)]
    names = {
        *_INCLUDED_NAME.findall(output),
        *(name for text in texts for name in _TESTED_NAME.findall(text)),
    }
    folders = {*(file.parent for file in files), *include_dirs}
    is_complete = not (_ASSEMBLER_READS.search(output) or any(map(_UNREPORTED.search, texts)))
    return sorted({*map(str, files), *_places(folders, names)}), is_complete
