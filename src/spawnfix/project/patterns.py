"""Patterns in the form of .gitignore, tied to the folder that they are relative to."""

from __future__ import annotations

import contextlib
import os
import re
import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


class Patterns:
    def __init__(self, folder: str, lines: Iterable[str]) -> None:
        self.folder = folder
        self._prefix = os.path.join(folder, "")
        lines = list(lines)
        try:
            self._spec = _compile(lines)
        except (ValueError, re.error):  # git passes over a line that it cannot understand
            self._spec = _compile([line for line in lines if not pattern_error(line)])

    def verdict(self, path: str, is_folder: bool) -> bool | None:
        """True if the path is left out, False if a `!` pattern takes it back in, and None if nothing matches."""
        if not path.startswith(self._prefix):
            return None
        relative = path[len(self._prefix) :]
        if is_folder:  # pathspec lets an earlier `*` beat `!*/`, where git takes the last match.
            matches = (item for item in reversed(list(self._spec.patterns)) if item.match_file(_as_folder(relative)))
            return next((item.include for item in matches if item.include is not None), None)
        match = self._spec.check_file(relative)
        parent = os.path.dirname(relative)
        if match.include is False and parent and self._spec.check_file(parent + "/").index == match.index:
            return None  # taking a folder back in does not overrule what other files say about its contents
        return match.include

    def open_up(self, folder: str) -> None:
        """Drop the patterns that leave out everything in this folder."""
        probe = os.path.join(folder, "any-name")
        while self.verdict(probe, False):
            index = self._spec.check_file(probe[len(self._prefix) :]).index
            self._spec = type(self._spec)([item for n, item in enumerate(self._spec.patterns) if n != index])


def read_gitignore(folder: str) -> tuple[Patterns, ...]:
    """Empty if the folder has none."""
    file = os.path.join(folder, ".gitignore")
    if os.path.isfile(file):
        with contextlib.suppress(OSError), open(file, encoding="utf-8-sig", errors="surrogateescape") as lines:
            return (Patterns(folder, (line.rstrip("\n") for line in lines)),)
    return ()


def _as_folder(relative: str) -> str:
    return relative.replace(os.sep, "/") + "/"


def pattern_error(pattern: str) -> str:
    try:
        _compile([pattern])
    except (ValueError, re.error) as error:
        return str(error)
    return ""


def _compile(lines: list[str]) -> GitIgnoreSpec:
    from pathspec import GitIgnoreSpec  # slow to import, and not every project has patterns

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # `re` warns about sets such as [[:alpha:]]
        return GitIgnoreSpec.from_lines(lines)
