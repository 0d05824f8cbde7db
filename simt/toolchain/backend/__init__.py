"""The code generator: clang chooses the instructions, and these modules do the rest.

docs/internals/compiler.md has the design.
"""

from simt.toolchain.backend.pipeline import to_assembly, to_ir

__all__ = ["to_assembly", "to_ir"]
