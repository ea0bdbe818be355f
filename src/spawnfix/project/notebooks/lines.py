"""Keeps the saved form of the lines that an edit leaves alone."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from difflib import SequenceMatcher


def keep_unchanged(
    old: Sequence[str], saved: Sequence[str], new: Sequence[str], save: Callable[[str], str]
) -> list[str]:
    """The saved form of each `new` line: from `saved`, which is parallel to `old`, or for a changed line by `save`."""
    result: list[str] = []
    for kind, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        result += saved[old_start:old_end] if kind == "equal" else map(save, new[new_start:new_end])
    return result
