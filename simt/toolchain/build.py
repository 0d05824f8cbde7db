"""Compiling one source and linking it with the SDK's runtime."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from simt.support.errors import SimtError
from simt.support.paths import cached_bytes, cached_copy
from simt.target.sdk import SDK
from simt.target.target import Target
from simt.toolchain.dependencies import find_dependencies
from simt.toolchain.flags import ASSEMBLY, PLAIN_ASSEMBLY, C, common_flags, language_flags, macro_flags
from simt.toolchain.stages import Build
from simt.toolchain.tools import Tool, digest, find_compiler, find_linker


def compile_file(
    source: Path,
    target: Target,
    *,
    defines: Mapping[str, str | None] = {},
    include_dirs: Sequence[Path] = (),
    clang: str | None = None,
    extra_flags: Sequence[str] = (),
) -> bytes:
    """The ELF of a C, C++ or assembly file, built for `target` and cached by content."""
    if (recipe := target.recipe) is None:
        cause = f"simt cannot compile for {target.rules.title}"
        cause += ": it runs only binaries from that core's own toolchain"
        raise SimtError(
            cause, source.name, "give a built ELF, or run this on a Vortex machine: --config radiance"
        )
    language = language_flags(source.suffix, str(source))
    if defines and language is PLAIN_ASSEMBLY:
        cause = "a .s file is not preprocessed, so macros have no effect on it"
        raise SimtError(cause, str(source), "name it .S, or leave out -D")
    if not source.is_file():
        raise SimtError("there is no such source file", str(source), "check the path")
    for folder in include_dirs:
        if not folder.is_dir():
            raise SimtError("there is no such include folder", f"-I {folder}", "check the path")
    source = source.absolute()
    folders = [folder.absolute() for folder in include_dirs]
    compiler, linker = find_compiler(clang), find_linker()
    flags = [
        *language,
        *extra_flags,
        *macro_flags({**target.address_macros, **target.machine_macros, **defines}),
    ]
    flags += [f"-I{folder}" for folder in folders] + common_flags(recipe)
    if language in (ASSEMBLY, PLAIN_ASSEMBLY):
        flags.append(f"-I{source.parent}")  # for .include and .incbin
    dependencies = find_dependencies(compiler, flags, source, folders)
    build = Build(source, flags, target, recipe, compiler, linker, _sdk_key(compiler, target))
    if dependencies is None:
        return build.run()
    key = digest(dependencies.key, build.sdk_key, linker.fingerprint(), target.link_symbols)
    return cached_bytes("build", f"{key}.elf", build.run, is_current=dependencies.are_unchanged)


def compile_text(text: str, suffix: str, target: Target, **options: Any) -> bytes:
    """As `compile_file`, for source text. It is kept in the cache, where its line table points."""
    language_flags(suffix, "")
    return compile_file(cached_copy("sources", digest(text) + suffix, text.encode()), target, **options)


def _sdk_key(compiler: Tool, target: Target) -> str:
    """Covers the SDK, and all that says how it is compiled and linked."""
    files = [*SDK.rglob("*"), *Path(__file__).parent.glob("*.py")]
    contents = [(str(path), path.read_bytes()) for path in sorted(files) if path.is_file()]
    return digest(compiler.fingerprint(), contents, target.recipe, target.address_macros, C)
