"""An assembler for Muon, made of a stock one.

Each instruction becomes a data word, and clang keeps the labels, sections, expressions and line tables.
"""
