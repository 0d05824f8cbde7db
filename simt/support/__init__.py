"""Errors, files, arrays and signals: what every other folder needs."""
