"""A run as one HTML page."""

from simt.results.report.page import report

__all__ = ["report"]
