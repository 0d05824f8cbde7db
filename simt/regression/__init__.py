"""Holding runs still. pytest imports this package whenever it starts, so it imports nothing here."""
