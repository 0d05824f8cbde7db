"""Compiled code that watches a run. It changes no result and no cycle count."""
