"""C, C++ and assembly to an ELF for one machine, with clang, lld and the SDK in `kernels/sdk`."""

from simt.toolchain.build import compile_file, compile_text
from simt.toolchain.flags import is_assembly, is_source
from simt.toolchain.tools import compiler_version

__all__ = ["compile_file", "compile_text", "compiler_version", "is_assembly", "is_source"]
