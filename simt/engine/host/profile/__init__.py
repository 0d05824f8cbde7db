"""Counters, the profile and the traces, read from the engine."""
