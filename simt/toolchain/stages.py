"""The stages of a build. A target's recipe names those that it takes, in order.

Most stages import their own code, which a build that is in the cache never needs.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

from simt.support.errors import SimtError
from simt.support.paths import cached_bytes
from simt.target.target import Target
from simt.toolchain.compiling import assemble_compiled, assembly_text, compile_assembly, compile_object
from simt.toolchain.flags import C, common_flags, is_assembly, macro_flags
from simt.toolchain.spills import with_reloads_awaited, without_needless_saves
from simt.toolchain.tools import Tool, bundled_compiler

# What a stage has made of each source. From the link on, there is one: the ELF, under the first source.
Products: TypeAlias = dict[Path, bytes]

_WITH_SAFE_SPILLS = {"compile": ("compile_to_assembly", "edit_spills", "assemble")}


@dataclass(frozen=True)
class Build:
    sources: Mapping[Path, Sequence[str]]  # each with its flags
    target: Target
    compiler: Tool
    linker: Tool
    sdk_key: str
    reconverge: bool = False
    link_script: Path | None = None  # the user's
    safe_spills: bool = False
    is_runtime: bool = False

    @property
    def stages(self) -> tuple[str, ...]:
        stages = self.target.recipe.reconverging_stages if self.reconverge else self.target.recipe.stages
        if not self.safe_spills:
            return stages
        return tuple(each for name in stages for each in _WITH_SAFE_SPILLS.get(name, (name,)))

    def check_compiler(self) -> None:
        """The back end reads LLVM's machine IR, which changes from one version to the next."""
        if "to_assembly" not in self.stages or self.compiler == bundled_compiler():
            return
        cure = "leave out --clang and unset SIMT_CLANG"
        if "to_assembly" in self.target.recipe.stages:
            cause = f"only the bundled clang can build for {self.target.rules.title}"
        else:
            cause = "simt can insert split and join only with its bundled clang"
            cure = f"give --reconverge manual, or {cure}"
        raise SimtError(cause, str(self.compiler.program), cure)

    def run(self) -> bytes:
        """The ELF, or the object of a source of the runtime."""
        products: Products = {}
        for name in self.stages:
            if name == "link" and self.is_runtime:
                break
            products = STAGES[name](self, products)
        (product,) = products.values()
        return product


def _each(sources: Sequence[Path] | Mapping[Path, object], make: Callable[[Path], bytes]) -> Products:
    if len(sources) == 1:
        return {source: make(source) for source in sources}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return dict(zip(sources, pool.map(make, sources), strict=True))


def _compile(build: Build, _: Products) -> Products:
    return _each(build.sources, lambda source: compile_object(build.compiler, build.sources[source], source))


def _compile_to_assembly(build: Build, _: Products) -> Products:
    def make(source: Path) -> bytes:
        if is_assembly(source):
            return assembly_text(build.compiler, build.sources[source], source)
        return compile_assembly(build.compiler, build.sources[source], source).encode()

    return _each(build.sources, make)


def _to_ir(build: Build, _: Products) -> Products:
    """LLVM IR for C and C++; the text of assembly."""

    def make(source: Path) -> bytes:
        if is_assembly(source):
            return assembly_text(build.compiler, build.sources[source], source)
        from simt.toolchain.backend import to_ir

        return to_ir(build.compiler, build.sources[source], source, build.target).encode()

    return _each(build.sources, make)


def _to_assembly(build: Build, texts: Products) -> Products:
    modules = {source: text.decode() for source, text in texts.items() if not is_assembly(source)}
    if not modules:
        return texts
    from simt.toolchain.backend import to_assembly

    other = b"\n".join(text for source, text in texts.items() if source not in modules)
    assembly = to_assembly(
        build.compiler,
        modules,
        build.target,
        reconverge=build.reconverge,
        library=build.is_runtime,
        other_text=other.decode("latin-1"),
    )
    return texts | {source: text.encode() for source, text in assembly.items()}


def _edit_spills(_: Build, texts: Products) -> Products:
    return {
        source: text
        if is_assembly(source)
        else with_reloads_awaited(without_needless_saves(text.decode())).encode()
        for source, text in texts.items()
    }


def _assemble(build: Build, texts: Products) -> Products:
    def make(source: Path) -> bytes:
        if is_assembly(source):
            return compile_object(build.compiler, build.sources[source], source)
        kept = [flag for flag in build.sources[source] if flag == "-mno-relax" or flag.startswith("-I")]
        return assemble_compiled(build.compiler, [*build.target.recipe.flags, *kept], texts[source], source)

    return _each(texts, make)


def _assemble_muon(build: Build, texts: Products) -> Products:
    from simt.toolchain.muon.assembler import assemble

    def make(source: Path) -> bytes:
        folders = [Path(flag[2:]) for flag in build.sources[source] if flag.startswith("-I")]
        return assemble(build.compiler, texts[source], source, folders, build.target)

    return _each(texts, make)


def _link(build: Build, objects: Products) -> Products:
    from simt.toolchain.linking import link

    recipe = build.target.recipe
    runtime = _each(sorted(recipe.runtime.glob("*.[cS]")), lambda source: _runtime(build, source))
    try:
        elf = link(build.linker, recipe, build.link_script, build.target.link_symbols, objects, runtime)
    except SimtError:
        # lld misreads the line table of code that it may still shorten, so fail again on fixed code.
        if any("-mno-relax" not in flags for flags in build.sources.values()):
            fixed = {source: [*flags, "-mno-relax"] for source, flags in build.sources.items()}
            replace(build, sources=fixed).run()
        raise
    return {next(iter(objects)): elf}


def _patch_muon(build: Build, linked: Products) -> Products:
    from simt.toolchain.muon.fixups import patch

    return {source: patch(elf, build.target.isa.table) for source, elf in linked.items()}


def _runtime(build: Build, source: Path) -> bytes:
    recipe = build.target.recipe
    # Where every source goes through the back end, the runtime leaves its branches to it.
    reconverge = "to_assembly" in recipe.stages
    # Without -fno-builtin, clang would turn the loop in memset into a call of memset.
    language = [*C, "-fno-builtin"] if source.suffix == ".c" else ["-x", "assembler-with-cpp"]
    flags = [*language, *macro_flags(build.target.address_macros), *common_flags(recipe)]
    if reconverge and source.suffix == ".c":
        flags.append("-D__SIMT_RECONVERGE=1")
    unit = replace(build, sources={source: flags}, reconverge=reconverge, safe_spills=False, is_runtime=True)
    # The back end gives the runtime as many registers as every warp can have.
    warps = build.target.warps if reconverge else "any"
    return cached_bytes("runtime", f"{build.sdk_key}-{warps}-{source.name}.o", unit.run)


# Each takes what the stage before it made. The first starts from the sources.
STAGES: dict[str, Callable[[Build, Products], Products]] = {
    "compile": _compile,
    "compile_to_assembly": _compile_to_assembly,
    "to_ir": _to_ir,
    "to_assembly": _to_assembly,
    "edit_spills": _edit_spills,
    "assemble": _assemble,
    "assemble_muon": _assemble_muon,
    "link": _link,
    "patch_muon": _patch_muon,
}
