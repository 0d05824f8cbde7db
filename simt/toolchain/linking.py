"""Linking compiled sources with the SDK's runtime, by the SDK's script or the user's."""

import io
import re
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import Section, SymbolTableSection

from simt.support.errors import SimtError
from simt.target.sdk import BuildRecipe
from simt.toolchain.diagnostics import link_error
from simt.toolchain.muon.fixups import DISCARDED, FIXUPS
from simt.toolchain.tools import Tool, scratch_folder

_INPUT_PATTERNS = re.compile(r"\*\((.*)\)")


def link(
    linker: Tool,
    recipe: BuildRecipe,
    script: Path | None,
    symbols: Mapping[str, int],
    program: Mapping[Path, bytes],
    runtime: Mapping[Path, bytes],
) -> bytes:
    """The ELF of the objects in `program`, and of those in `runtime` that they need."""
    own = {f"program{number}.o": content for number, content in enumerate(program.values())}
    library = {f"{source.name}.o": content for source, content in runtime.items()}
    files = own | library
    flags = [f"--defsym={name}={value}" for name, value in symbols.items()]
    flags += ["--nmagic", "--discard-locals", "-z", f"dead-reloc-in-nonalloc={FIXUPS}={DISCARDED:#x}"]
    sections = {source: _sections(content) for source, content in program.items()}
    layout: list[str | Path]
    if script is None:
        files["own.ld"] = _own_sections(recipe.link_script, sections.values()).encode()
        # The reserved operand sections lie over whatever the program puts in them, which is no mistake.
        layout = ["-T", recipe.link_script, "-T", "own.ld", "--no-check-sections", "--gc-sections"]
    else:
        # Nothing is collected: a script that was written without that in mind does not say what to keep.
        layout = ["-L", Path.cwd(), "-L", script.parent, "-T", script, *sorted(recipe.runtime.glob("*.ld"))]
    # The runtime is a library, so that a source with its own _start gets none of the start-up code.
    objects = [*own, "--start-lib", *library, "--end-lib"]
    with scratch_folder() as scratch:
        for name, content in files.items():
            (scratch / name).write_bytes(content)
        result = linker.run([*flags, *layout, *objects, "-o", "program.elf"], scratch)
        if result.returncode or "cannot find entry symbol" in result.stderr:
            raise link_error(result.stderr, next(iter(program)), script)
        elf = (scratch / "program.elf").read_bytes()
    for source, compiled in sections.items():
        _check_labels_are_loaded(compiled, elf, source)
    return elf


def _sections(content: bytes) -> list[Section]:
    return list(ELFFile(io.BytesIO(content)).iter_sections())


def _own_sections(script: Path, objects: Iterable[Sequence[Section]]) -> str:
    """A script that puts each section that the SDK's does not name behind the standard one of its kind."""
    named = re.findall(r"\.[\w.*]+", " ".join(_INPUT_PATTERNS.findall(script.read_text("utf-8"))))
    statements: dict[str, list[str]] = {}
    sections = {section.name: section for each in objects for section in each}
    for name, section in sections.items():
        flags = section["sh_flags"]
        is_loaded = flags & SH_FLAGS.SHF_ALLOC and not flags & SH_FLAGS.SHF_TLS
        if not is_loaded or any(fnmatchcase(name, pattern) for pattern in named):
            continue
        content = f'KEEP(*("{name}"))'
        if flags & SH_FLAGS.SHF_EXECINSTR:
            behind, segment, content = ".text", "code", f'*("{name}")'
        elif flags & SH_FLAGS.SHF_WRITE:
            behind, segment = ".bss" if section["sh_type"] == "SHT_NOBITS" else ".data", "data"
        else:
            behind, segment = ".rodata", "code"
        statements.setdefault(behind, []).append(f'"{name}" : {{ {content} }} :{segment}')
    return "".join(
        f"SECTIONS {{ {' '.join(group)} }} INSERT AFTER {behind};\n" for behind, group in statements.items()
    )


def _check_labels_are_loaded(compiled: Sequence[Section], elf: bytes, source: Path) -> None:
    """The assembler gives a section of an unknown name no flags, and the linker then puts it at address 0."""
    if not (suspects := _unloaded(compiled)) or not _unloaded(_sections(elf)):
        return
    for table in (each for each in compiled if isinstance(each, SymbolTableSection)):
        for symbol in table.iter_symbols():
            if symbol["st_shndx"] in suspects and not symbol.name.startswith("$"):
                cause = (
                    f"the section '{suspects[symbol['st_shndx']]}' has no flags, so it would not be loaded"
                )
                cure = 'end its .section line with , "aw" for data or , "ax" for code'
                raise SimtError(cause, str(source), cure)


def _unloaded(sections: Sequence[Section]) -> dict[int, str]:
    """The names, by number, of the sections that take no memory and are not for tools."""
    return {
        number: section.name
        for number, section in enumerate(sections)
        if section["sh_type"] in ("SHT_PROGBITS", "SHT_NOBITS")
        and not section["sh_flags"] & SH_FLAGS.SHF_ALLOC
        and not section.name.startswith((".debug", ".comment", ".note", FIXUPS))
    }
