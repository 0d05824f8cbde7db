"""Sampled runs: windows are timed, the gaps between them are computed without timing, and estimated."""
