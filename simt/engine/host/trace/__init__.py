"""Streams a timed run to a timeline and a list of instructions."""
