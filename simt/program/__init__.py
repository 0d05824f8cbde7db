"""Programs: loading them, and relating their addresses to symbols and source lines."""

from simt.program.elf import program_from_elf
from simt.program.loading import load_program
from simt.program.program import Program, Section, Segment, Symbol

__all__ = ["Program", "Section", "Segment", "Symbol", "load_program", "program_from_elf"]
