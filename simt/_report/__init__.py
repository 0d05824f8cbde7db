"""A run as one HTML page."""

from simt._report.page import report

__all__ = ["report"]
