"""Timing state of Muon's pipeline, and of the memory parts of its cluster."""
