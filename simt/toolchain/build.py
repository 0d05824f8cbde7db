"""Compiling a program's sources and linking them with the SDK's runtime."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from simt.support.errors import SimtError
from simt.support.paths import cached_bytes, cached_copy, data_dir
from simt.target.sdk import SDK
from simt.target.target import Target
from simt.toolchain.cflags import anchored, for_source, searched_folders
from simt.toolchain.dependencies import Dependencies, find_dependencies
from simt.toolchain.flags import PLAIN_ASSEMBLY, C, common_flags, is_assembly, language_flags, macro_flags
from simt.toolchain.stages import Build
from simt.toolchain.tools import Tool, digest, find_compiler, find_linker

_SCRIPT_READS = re.compile(rb"\b(INCLUDE|INPUT|GROUP|STARTUP)\b")


def compile_file(
    source: Path,
    target: Target,
    *,
    sources: Sequence[Path] = (),
    defines: Mapping[str, str | None] = {},
    include_dirs: Sequence[Path] = (),
    cflags: Sequence[str] = (),
    link_script: Path | None = None,
    reconverge: bool = False,
    clang: str | None = None,
    extra_flags: Sequence[str] = (),
    safe_spills: bool = False,
) -> bytes:
    """The ELF of a C, C++ or assembly file and any further `sources`, built for `target` and cached."""
    _check_files([source, *sources], bool(defines), include_dirs, link_script)
    files = list({file.resolve(): file.absolute() for file in (source, *sources)}.values())
    folders = [folder.absolute() for folder in include_dirs]
    cflags = anchored(cflags, Path.cwd())
    compiler, linker = find_compiler(clang), find_linker()
    macros = {**target.address_macros, **target.machine_macros, **defines}
    reconverge = reconverge and not all(map(is_assembly, files))

    def flags_for(file: Path) -> list[str]:
        flags = [*language_flags(file.suffix, str(file)), *extra_flags, *macro_flags(macros)]
        flags += [f"-I{folder}" for folder in folders] + common_flags(target.recipe)
        if is_assembly(file):
            flags.append(f"-I{file.parent}")  # for .include and .incbin
        elif reconverge:
            flags.append("-D__SIMT_RECONVERGE=1")
        if not (
            is_assembly(file) or safe_spills
        ):  # its labels would hide spills from the stage that edits them
            flags.append("-g")
        return flags + for_source(cflags, file)

    build = Build(
        sources={file: flags_for(file) for file in files},
        target=target,
        compiler=compiler,
        linker=linker,
        sdk_key=_sdk_key(compiler, target),
        reconverge=reconverge,
        safe_spills=safe_spills,
        link_script=link_script and link_script.absolute(),
    )
    build.check_compiler()
    if (dependencies := _dependencies(build, folders, cflags)) is None:
        return build.run()
    keys = [each.key for each in dependencies]
    key = digest(keys, build.stages, build.sdk_key, linker.fingerprint(), target.link_symbols)
    return cached_bytes(
        "build",
        f"{key}.elf",
        build.run,
        is_current=lambda: all(each.are_unchanged() for each in dependencies),
    )


def compile_text(text: str, suffix: str, target: Target, **options: Any) -> bytes:
    """As `compile_file`, for source text. It is kept in the cache, where its line table points."""
    language_flags(suffix, "")
    return compile_file(cached_copy("sources", digest(text) + suffix, text.encode()), target, **options)


def _check_files(
    sources: Sequence[Path], has_macros: bool, include_dirs: Sequence[Path], link_script: Path | None
) -> None:
    languages = [language_flags(source.suffix, str(source)) for source in sources]
    if has_macros and all(language is PLAIN_ASSEMBLY for language in languages):
        cause = "a .s file is not preprocessed, so macros have no effect on it"
        raise SimtError(cause, str(sources[0]), "name it .S, or leave out -D")
    for source in sources:
        if not source.is_file():
            raise SimtError("there is no such source file", str(source), "check the path")
    for folder in include_dirs:
        if not folder.is_dir():
            raise SimtError("there is no such include folder", f"-I {folder}", "check the path")
    if link_script and not link_script.is_file():
        raise SimtError("there is no such linker script", f"--link-script {link_script}", "check the path")


def _dependencies(build: Build, folders: Sequence[Path], cflags: Sequence[str]) -> list[Dependencies] | None:
    """All that the build reads besides the SDK, or None if that cannot be known."""
    if (searched := searched_folders(cflags)) is None:
        return None
    searched += [*folders, *build.target.recipe.include_dirs]
    dependencies = []
    for source, flags in build.sources.items():
        if (found := find_dependencies(build.compiler, flags, source, searched)) is None:
            return None
        dependencies.append(found)
    if build.link_script:
        dependencies.append(Dependencies.read("link", [str(build.link_script)]))
        if _SCRIPT_READS.search(build.link_script.read_bytes()):
            return None
    return dependencies


def _sdk_key(compiler: Tool, target: Target) -> str:
    """Covers the SDK, and all that says how it is compiled, encoded and linked."""
    files = [*_files(SDK, ""), *_files(Path(__file__).parent, ".py"), *_files(data_dir("isa"), ".toml")]
    contents = Dependencies.read(compiler.fingerprint(), files).key
    return digest(contents, target.recipe, target.address_macros, C)


def _files(top: Path, suffix: str) -> list[str]:
    return [
        f"{folder}/{name}" for folder, _, names in os.walk(top) for name in names if name.endswith(suffix)
    ]
