"""Programs: loading them, and relating their addresses to symbols and source lines."""

from simt._program.elf import program_from_elf
from simt._program.loading import load_program
from simt._program.program import Program, Section, Segment, Symbol

__all__ = ["Program", "Section", "Segment", "Symbol", "load_program", "program_from_elf"]
