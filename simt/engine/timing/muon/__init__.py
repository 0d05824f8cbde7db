"""Muon's pipeline, and the parts between it and the L2.

An instruction's times are F fetched, D decoded, A admitted to the station, R operands read, P picked,
I taken by its unit, S sent to memory, and C committed.
"""
