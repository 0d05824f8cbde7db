"""The error raised for input that simt cannot use."""

from collections.abc import Iterable
from difflib import get_close_matches


class SimtError(Exception):
    """Unusable input: what is wrong (`cause`), where (`place`) and what to do about it (`cure`)."""

    def __init__(self, cause: str, place: str = "", cure: str = "") -> None:
        super().__init__(cause, place, cure)
        self.cause = cause
        self.place = place
        self.cure = cure

    def __str__(self) -> str:
        return explain(self.cause, self.place, self.cure)


def explain(cause: str, place: str, cure: str) -> str:
    """Lay out a cause, its place and its cure in the way that all of simt's messages do."""
    return cause + (f"\n  at {place}" if place else "") + (f"\n  fix: {cure}" if cure else "")


def suggest(name: str, known: Iterable[str]) -> str:
    """The cure for an unknown name: the nearest known one, or else the choices."""
    choices = sorted(known)
    if nearest := get_close_matches(name, choices, n=1):
        return f"did you mean '{nearest[0]}'?"
    if not choices:
        return "there are none to choose from"
    return "choose from " + ", ".join(choices[:20]) + (", ..." if len(choices) > 20 else "")
