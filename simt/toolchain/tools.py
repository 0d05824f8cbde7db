"""Finding and starting the compiler and the linker."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from simt.support.errors import SimtError
from simt.support.paths import DISK_FULL, cached_bytes, unwritable

_TIME_LIMIT_SECONDS = 300


@dataclass(frozen=True)
class Tool:
    """A program, and the arguments that every call of it starts with."""

    program: Path
    arguments: tuple[str, ...] = ()

    def fingerprint(self) -> str:
        """Changes when the program is replaced, and is known without starting it."""
        status = self.program.stat()
        return digest(str(self.program), self.arguments, status.st_size, status.st_mtime_ns)

    def run(
        self, arguments: Sequence[str | Path], folder: Path | None = None, errors: str = "replace"
    ) -> subprocess.CompletedProcess[str]:
        # These would add include folders and options that no cache key knows of.
        hidden = {"CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "CCC_OVERRIDE_OPTIONS"}
        try:
            result = subprocess.run(
                [self.program, *self.arguments, *arguments],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors=errors,
                env={name: value for name, value in os.environ.items() if name not in hidden},
                timeout=_TIME_LIMIT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise SimtError(
                f"the compiler did not finish in {_TIME_LIMIT_SECONDS} s",
                str(self.program),
                "unroll less, or split the source",
            ) from None
        except OSError as error:
            raise SimtError(
                f"cannot start the compiler: {error.strerror}",
                str(self.program),
                "name a clang that runs on this machine, or reinstall ziglang",
            ) from error
        for number in DISK_FULL:
            if result.returncode and f": {os.strerror(number)}" in result.stderr:
                raise _no_scratch(OSError(number, os.strerror(number)))
        return result


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """An empty folder for a tool's files."""
    try:
        with tempfile.TemporaryDirectory(prefix="simt-") as folder:
            yield Path(folder)
    except OSError as error:
        if "No usable temporary directory" in str(error):  # tempfile hides why its trial writes failed
            error.strerror = "the disk is full or read-only"
        raise _no_scratch(error) from error


def _no_scratch(error: OSError) -> SimtError:
    return unwritable(error, "the compiler's temporary folder", tempfile.tempdir or "", "TMPDIR")


def digest(*parts: object) -> str:
    """A cache key for strings, bytes, numbers, and lists and tuples of them."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def find_compiler(clang: str | None) -> Tool:
    """The named clang, else the one in SIMT_CLANG, else the one in the ziglang wheel."""
    name = clang or os.environ.get("SIMT_CLANG")
    if not name:
        return bundled_compiler()
    found = shutil.which(name)
    if found is None:
        raise SimtError(
            f"there is no compiler '{name}'",
            "" if clang else "SIMT_CLANG",
            "give the path of a clang with the RISC-V target, or name none to use the bundled one",
        )
    return Tool(Path(found).absolute())


def bundled_compiler() -> Tool:
    zig = _zig()
    # Started this way, clang does not find its own <stdint.h>.
    return Tool(zig, ("clang", "-idirafter", str(zig.parent / "lib" / "include")))


def libcxx_headers() -> Path:
    return _zig().parent / "lib" / "libcxx" / "include"


def find_linker() -> Tool:
    return Tool(_zig(), ("ld.lld",))


def compiler_version(clang: str | None = None) -> str:
    """The first line of the compiler's `--version`, such as `clang version 22.1.8`."""
    compiler = find_compiler(clang)

    def ask() -> bytes:
        return compiler.run(["--version"]).stdout.partition("\n")[0].strip().encode()

    return cached_bytes("build", f"{digest(compiler.fingerprint())}.version", ask).decode()


def _zig() -> Path:
    spec = find_spec("ziglang")
    if spec is None or spec.origin is None:
        raise SimtError("the ziglang package, which holds the compiler, is missing", cure="reinstall simt")
    return Path(spec.origin).with_name("zig.exe" if os.name == "nt" else "zig")
