"""run.json's `sampling`: how much of a run was timed, and how far its cycles may be off."""

from collections.abc import Mapping
from typing import Any

ABOUT = "~"
"""It stands before every figure that is an estimate."""


def timed_whole(reason: str) -> dict[str, Any]:
    return {"timed_share": 1, "error": 0, "windows": 0, "reason": reason}


def check_sampling(sampling: Mapping[str, Any]) -> None:
    """Raise KeyError or ValueError for a record that simt cannot have written."""
    share, error, windows, reason = (sampling[key] for key in timed_whole(""))
    for key, is_valid in (
        ("timed_share", type(share) in (int, float) and 0 <= share <= 1),
        ("error", type(error) in (int, float) and 0 <= error < float("inf")),
        ("windows", type(windows) is int and windows >= 0),
        ("reason", isinstance(reason, str | None)),
    ):
        if not is_valid:
            raise ValueError(f"'sampling.{key}' cannot be {sampling[key]!r}")


def error_of(timed_share: float, error: float) -> float | None:
    """None for a run that was timed whole."""
    return error if error or timed_share < 1 else None


def interval_of(cycles: int, error: float | None) -> tuple[float, float]:
    return (cycles, cycles) if error is None else (max(cycles * (1 - error), 0), cycles * (1 + error))


def can_be_told_apart(first: tuple[float, float], second: tuple[float, float]) -> bool:
    return first[1] < second[0] or second[1] < first[0]


def bound_text(error: float) -> str:
    return f"\u00b1{100 * error:.4g}%"


def bounded_text(cycles: int, error: float | None) -> str:
    return f"{cycles:,}" if error is None else f"{ABOUT}{cycles:,} {bound_text(error)}"
