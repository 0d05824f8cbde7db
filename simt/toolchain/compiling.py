"""One call of the compiler, on one source."""

from collections.abc import Sequence
from pathlib import Path

from simt.toolchain.diagnostics import compile_error
from simt.toolchain.flags import ASSEMBLING
from simt.toolchain.places import compiled_lines, relocated
from simt.toolchain.tools import Tool, scratch_folder


def preprocess(compiler: Tool, flags: Sequence[str], source: Path) -> bytes:
    """The text that is compiled, with its line markers and its #include lines."""
    return _output(compiler, [*flags, "-E", "-dI"], source)


def assembly_text(compiler: Tool, flags: Sequence[str], source: Path) -> bytes:
    """What the assembler reads of a .S or .s file."""
    return source.read_bytes() if source.suffix == ".s" else _output(compiler, [*flags, "-E"], source)


def compile_object(compiler: Tool, flags: Sequence[str], source: Path) -> bytes:
    # With no compilation folder, file names stay absolute and the ELF is the same from any folder.
    return _output(compiler, [*flags, "-fdebug-compilation-dir=.", "-c"], source)


def compile_assembly(compiler: Tool, flags: Sequence[str], source: Path) -> str:
    return _output(compiler, [*flags, "-fdebug-compilation-dir=.", "-S"], source).decode()


def assemble_compiled(compiler: Tool, flags: Sequence[str], text: bytes, source: Path) -> bytes:
    """The object of the assembly that was made from `source`, which has its own line table."""
    with scratch_folder() as scratch:
        (scratch / "unit.s").write_bytes(text)
        result = compiler.run([*flags, *ASSEMBLING, scratch / "unit.s", "-o", scratch / "unit.o"])
        if result.returncode:
            places = [each.place for each in compiled_lines(text.decode(errors="replace"), source)]
            raise compile_error(relocated(result.stderr, scratch / "unit.s", places), source)
        return (scratch / "unit.o").read_bytes()


def _output(compiler: Tool, flags: Sequence[str], source: Path) -> bytes:
    with scratch_folder() as scratch:
        output = scratch / "output"
        command: list[str | Path] = [*flags, source, "-o", output]
        # clang hands the bare name to its second stage, which reads options from NAME if it finds @NAME.
        folder = scratch if source.name.startswith("@") else None
        result = compiler.run(command, folder)
        if "<unknown>:0: error: Undefined temporary symbol" in result.stderr:
            # `.insn` gets no row in the line table, and clang cannot write a table that has none.
            result = compiler.run([*command, "-g0"], folder)
        if result.returncode or not output.is_file():
            raise compile_error(result.stderr, source)
        return output.read_bytes()
