"""Watched points, snapshots, last writers and registers."""
