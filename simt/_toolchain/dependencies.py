"""A cache key that covers every file that a compilation reads."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from simt._paths import cached_file
from simt._toolchain.diagnostics import compile_error
from simt._toolchain.tools import SDK, Tool, digest

_ASSEMBLER_INCLUDE = re.compile(rb'\.(?:incbin|include)\s+\\?"([^"\\]+)')


def content_key(compiler: Tool, flags: Sequence[str], source: Path, include_dirs: Sequence[Path]) -> str:
    """Changes whenever the compiler, its flags, the source or anything that it includes does.

    Which files are read depends on what is in them. So the list is itself cached, under the contents of
    the files known so far, and grown until it names nothing new. A warm call starts no process.
    """
    folders = [source.parent, *include_dirs, SDK / "include"]
    known = {str(source)}
    while True:
        key = digest(compiler.fingerprint(), flags, [(name, _read(name)) for name in sorted(known)])
        listing = cached_file("build", f"{key}.json", lambda: _scan(compiler, flags, source, folders))
        found = set(json.loads(listing.read_bytes()))
        if found <= known:
            return key
        known |= found


def _read(name: str) -> bytes | None:
    try:
        return Path(name).read_bytes()
    except OSError:
        return None


def _scan(compiler: Tool, flags: Sequence[str], source: Path, folders: Sequence[Path]) -> bytes:
    """The files that are read, and the places where a new file would be read instead of one of them."""
    result = compiler.run([*flags, "-M", "-MT", "all", source])
    if result.returncode:
        raise compile_error(result.stderr, source)
    words = re.findall(r"(?:\\ |\S)+", result.stdout.removeprefix("all:").replace("\\\n", " "))
    files = {source} | {Path(re.sub(r"\\([ #])", r"\1", word).replace("$$", "$")) for word in words}
    names = {file.relative_to(folder) for file in files for folder in folders if file.is_relative_to(folder)}
    for file in files:
        # The preprocessor does not report what the assembler reads.
        names |= {
            Path(n.decode(errors="replace")) for n in _ASSEMBLER_INCLUDE.findall(_read(str(file)) or b"")
        }
    files |= {folder / name for folder in folders for name in names}
    return json.dumps(sorted(map(str, files))).encode()
