"""Vortex's pipeline, one module for each stage. `core.py` has its tick."""
