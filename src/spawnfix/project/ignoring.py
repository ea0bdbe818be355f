"""Which files are left out: those that git ignores and those that the user excludes."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from spawnfix.project.git import ignored_paths
from spawnfix.project.patterns import Patterns, read_gitignore
from spawnfix.project.roots import enclosing_folders, find_root, is_project


@dataclass(frozen=True)
class Rules:
    """Those in force in one folder."""

    exclude: Patterns | None
    from_git: frozenset[str] | None = None
    gitignores: tuple[Patterns, ...] = ()
    """Used where git gives no answer. The nearest comes first."""

    def cause(self, path: str, is_folder: bool) -> str | None:
        """Why a path is left out; None if it is not."""
        if self.exclude and (verdict := self.exclude.verdict(path, is_folder)) is not None:
            return "it is excluded" if verdict else None
        if self.from_git is not None:
            return "git ignores it" if path in self.from_git else None
        verdicts = (patterns.verdict(path, is_folder) for patterns in self.gitignores)
        return "a .gitignore lists it" if next((each for each in verdicts if each is not None), False) else None

    def inside(self, folder: str, names: Collection[str]) -> Rules:
        """The rules for a subfolder that holds these names. A submodule or nested repository has its own."""
        if ".git" in names:
            return Rules(self.exclude, ignored_paths(Path(folder)), read_gitignore(folder))
        if self.from_git is None and ".gitignore" in names:
            return replace(self, gitignores=read_gitignore(folder) + self.gitignores)
        return self


def starting_rules(exclude: Patterns | None) -> Callable[[Path], Rules]:
    """A function that gives the rules where a walk starts. What is named is read, even if it is left out as a whole."""
    ask_git = cache(ignored_paths)

    def rules(start: Path) -> Rules:
        excluded = exclude and _opened(copy.copy(exclude), start)
        ignored = ask_git(find_root(start))
        if ignored is not None and ignored.isdisjoint(map(os.fspath, (start, *start.parents))):
            return Rules(excluded, ignored)
        found = (patterns for folder in enclosing_folders(start) for patterns in read_gitignore(str(folder)))
        return Rules(excluded, None, tuple(_opened(patterns, start) for patterns in found))

    return rules


def _opened(patterns: Patterns, start: Path) -> Patterns:
    if patterns.folder != str(start) or not is_project(start):  # A project may ignore all but a list.
        patterns.open_up(str(start))
    return patterns
