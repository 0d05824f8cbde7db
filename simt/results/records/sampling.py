"""run.json's `sampling`: how much of a run was timed, and how far its cycles may be off."""

from typing import Any


def timed_whole(reason: str) -> dict[str, Any]:
    return {"timed_share": 1, "error": 0, "windows": 0, "reason": reason}
