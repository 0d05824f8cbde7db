"""The stages of a build. A target's recipe names those that it takes, in order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from simt.support.errors import SimtError
from simt.support.paths import cached_bytes
from simt.target.sdk import BuildRecipe
from simt.target.target import Target
from simt.toolchain.compiling import compile_assembly, compile_object
from simt.toolchain.flags import C, common_flags, macro_flags
from simt.toolchain.spills import with_reloads_awaited
from simt.toolchain.tools import Tool, scratch_folder


@dataclass(frozen=True)
class Build:
    source: Path
    flags: Sequence[str]
    target: Target
    recipe: BuildRecipe
    compiler: Tool
    linker: Tool
    sdk_key: str

    def run(self) -> bytes:
        product = b""
        for name in self.recipe.stages:
            product = STAGES[name](self, product)
        return product


def _compile(build: Build, _: bytes) -> bytes:
    return compile_object(build.compiler, build.flags, build.source)


def _compile_with_safe_spills(build: Build, _: bytes) -> bytes:
    assembly = with_reloads_awaited(compile_assembly(build.compiler, build.flags, build.source))
    flags = [*build.recipe.flags, "-gdwarf-4", *(flag for flag in build.flags if flag == "-mno-relax")]
    with scratch_folder() as scratch:
        (scratch / "program.s").write_text(assembly, encoding="utf-8")
        return compile_object(build.compiler, flags, scratch / "program.s")


def _link(build: Build, program: bytes) -> bytes:
    from simt.toolchain.linking import link  # pyelftools is slow to import

    runtime = {
        f"{file.name}.o": _runtime(build, file) for file in sorted(build.recipe.runtime.glob("*.[cS]"))
    }
    script, symbols = build.recipe.link_script, build.target.link_symbols
    try:
        return link(build.linker, script, symbols, program, runtime, build.source)
    except SimtError:
        # lld misreads the line table of code that it may still shorten, so fail again on fixed code.
        if "-mno-relax" not in build.flags:
            replace(build, flags=[*build.flags, "-mno-relax"]).run()
        raise


def _runtime(build: Build, source: Path) -> bytes:
    # Without -fno-builtin, clang would turn the loop in memset into a call of memset.
    language = [*C, "-fno-builtin"] if source.suffix == ".c" else ["-x", "assembler-with-cpp"]
    flags = [*language, *macro_flags(build.target.address_macros), *common_flags(build.recipe)]
    name = f"{build.sdk_key}-{source.stem}.o"
    return cached_bytes("runtime", name, lambda: compile_object(build.compiler, flags, source))


# Each takes what the stage before it made. The first starts from the source.
STAGES: dict[str, Callable[[Build, bytes], bytes]] = {
    "compile": _compile,
    "compile_with_safe_spills": _compile_with_safe_spills,
    "link": _link,
}
