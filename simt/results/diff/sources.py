"""Which file and line of one run's source is which of the other's, after an edit has moved them."""

from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher, unified_diff
from typing import TypeAlias

Sources: TypeAlias = Mapping[str, str]
SourceLine: TypeAlias = tuple[str, int]

_ALIKE = 0.6
_MAX_PAIRS_TRIED = 2500  # in one rewritten block


def paired_files(a: Sources, b: Sources) -> dict[str, str]:
    """B's name for each file of A. One with no namesake goes with the file that shares most of its lines."""
    pairs = {name: name for name in a if name in b}
    likeness = {
        (old, new): SequenceMatcher(None, _lines(a[old]), _lines(b[new])).ratio()
        for old in a
        if old not in b
        for new in b
        if new not in a
    }
    for old, new in sorted(likeness, key=lambda pair: -likeness[pair]):
        if likeness[old, new] and old not in pairs and new not in pairs.values():
            pairs[old] = new
    return pairs


def source_diff(a: Sources, b: Sources) -> str:
    """As a unified diff."""
    pairs = paired_files(a, b)
    files = [(old, pairs.get(old, old)) for old in a] + [(new, new) for new in b if new not in pairs.values()]
    return "\n".join(
        line
        for old, new in files
        for line in unified_diff(
            a.get(old, "").splitlines(), b.get(new, "").splitlines(), f"A/{old}", f"B/{new}", n=0, lineterm=""
        )
    )


def paired_lines(a: Sources, b: Sources) -> dict[SourceLine, SourceLine]:
    """B's line for each of A's that was kept, moved or edited."""
    return {
        (old, first + 1): (new, second + 1)
        for old, new in paired_files(a, b).items()
        for first, second in _pairs(_lines(a[old]), _lines(b[new])).items()
    }


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.rstrip().split("\n")]


def _pairs(a: list[str], b: list[str]) -> dict[int, int]:
    matcher = SequenceMatcher(None, a, b)
    pairs = {i + n: j + n for i, j, size in matcher.get_matching_blocks() for n in range(size)}
    moved: dict[str, list[int]] = {}
    for j in sorted(set(range(len(b))) - set(pairs.values()), reverse=True):
        moved.setdefault(b[j], []).append(j)
    for i, line in enumerate(a):
        if i not in pairs and moved.get(line):
            pairs[i] = moved[line].pop()
    taken = set(pairs.values())
    for _, start, end, new_start, new_end in matcher.get_opcodes():
        old = {i: a[i] for i in range(start, end) if i not in pairs}
        pairs.update(_edited(old, {j: b[j] for j in range(new_start, new_end) if j not in taken}))
    return pairs


def _edited(old: dict[int, str], new: dict[int, str]) -> Iterator[tuple[int, int]]:
    if len(old) * len(new) > _MAX_PAIRS_TRIED:
        return
    likeness = {(i, j): SequenceMatcher(None, old[i], new[j]).ratio() for i in old for j in new}
    for i, j in sorted(likeness, key=lambda pair: -likeness[pair]):
        if likeness[i, j] >= _ALIKE and i in old and j in new:
            del old[i], new[j]
            yield i, j
