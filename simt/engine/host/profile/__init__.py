"""Counters and the profile, read from the engine."""
