"""Lists the Python files of a project, and tells those that the user named from those that are only read."""

from __future__ import annotations

import os
import re
import stat
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from spawnfix.project.ignoring import Rules, starting_rules
from spawnfix.project.patterns import Patterns
from spawnfix.project.roots import (
    ENVIRONMENT_MARKS,
    INSTALL_FOLDERS,
    PROJECT_FILES,
    REPOSITORY_MARKS,
    enclosing_folders,
    is_project,
    is_too_wide,
)

_SUFFIXES = (".py", ".pyw", ".ipynb")
_NEVER_SOURCE = frozenset(
    {".git", ".hg", ".svn", ".bzr", ".tox", ".nox", ".eggs", ".venv", ".direnv", ".pixi", ".history", ".hypothesis"}
    | {".ipynb_checkpoints", ".virtual_documents", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".pytype"}
    | {"__pycache__", "__pypackages__", "__MACOSX", "node_modules", *INSTALL_FOLDERS}
)
_BUILD_FOLDERS = ("build", "_build", "dist")
_SHEBANG = re.compile(rb"(?:\xef\xbb\xbf)?#![^\r\n]*\b(?:python|pypy|uv run)")


class Discovery:
    """Walks the roots and the named paths, all of which are real paths."""

    def __init__(self, roots: Sequence[Path], named: Sequence[Path], exclude: Patterns | None) -> None:
        self.files: set[str] = set()
        self.unlisted: dict[str, str] = {}
        """The folders that could not be listed, with the cause."""
        self.skipped: dict[str, str] = {}
        self.links: dict[str, str] = {}
        self.projects: set[str] = set()
        """These three are described in `Workspace`."""
        self._named = tuple(os.path.join(os.path.normcase(path), "") for path in named)
        self._visited: dict[str, str] = {}
        self._links: list[tuple[str, Rules]] = []
        self._linked: set[str] = set()

        rules_at = starting_rules(exclude)
        folders = [path for path in named if os.path.isdir(path)]
        self.files.update(str(path) for path in set(named).difference(folders))
        for folder in folders:
            self._walk(str(folder), rules_at(folder))
        for root in roots:
            self._walk(str(root), rules_at(root), packages_only=is_too_wide(root))
        self._follow_links()

    def is_named(self, path: str | Path) -> bool:
        """A file that was reached through a link lies elsewhere, so it is not."""
        name = os.fspath(path)
        real = name if name in self.files and name not in self._linked else os.path.realpath(name)
        return name not in self._linked and os.path.join(os.path.normcase(real), "").startswith(self._named)

    def _walk(self, start: str, rules: Rules, packages_only: bool = False) -> None:
        pending = [(start, os.path.realpath(start), rules)]
        while pending:
            folder, real, rules = pending.pop()
            if real in self._visited:
                continue
            entries = self._list(folder)
            if folder != start and (
                _is_generated(folder, entries, start) or (packages_only and "__init__.py" not in entries)
            ):
                continue
            if folder != start or folder != real:  # The rules for a start are complete, unless it is a link.
                rules = rules.inside(folder, entries)
            self._visited[real] = folder
            if not entries.keys().isdisjoint(PROJECT_FILES + REPOSITORY_MARKS) and is_project(Path(folder)):
                self.projects.add(folder)
            for name, entry in entries.items():
                if _is_link(entry):
                    self._links.append((entry.path, rules))
                elif entry.is_dir():
                    if name not in _NEVER_SOURCE and self._keeps(entry.path, True, rules):
                        pending.append((entry.path, os.path.join(real, name), rules))
                elif entry.is_file() and _is_source(entry.path, name) and self._keeps(entry.path, False, rules):
                    self.files.add(entry.path)

    def _keeps(self, path: str, is_folder: bool, rules: Rules) -> bool:
        if cause := rules.cause(path, is_folder):
            self.skipped[path + os.sep * is_folder] = cause
        return not cause

    def _list(self, folder: str) -> dict[str, os.DirEntry[str]]:
        try:
            with os.scandir(folder) as entries:
                return {entry.name: entry for entry in entries}
        except OSError as error:
            self.unlisted[folder] = error.strerror or str(error)
            return {}

    def _follow_links(self) -> None:
        """Links come last, so that a file with several names is read once and under its own."""
        direct = set(self.files)
        targets = {path: path for path in self.files}
        while self._links:
            links, self._links = sorted(self._links, key=lambda link: link[0]), []
            for path, rules in links:
                name = os.path.basename(path)
                real = os.path.realpath(path)
                if known := targets.get(real) or self._visited.get(real):
                    self.links[path] = known
                elif os.path.isfile(path):
                    if _is_source(path, name) and self._keeps(path, False, rules):
                        targets[real] = path
                        self.files.add(path)
                elif name not in _NEVER_SOURCE and self._keeps(path, True, rules) and self._leads_to_code(path):
                    self._walk(path, replace(rules, from_git=None))  # git does not look through a link
        self._linked = self.files - direct

    def _leads_to_code(self, link: str) -> bool:
        """Not to a data set of a million files, and not up to a folder around the project."""
        real = os.path.realpath(link)
        if real in self._visited or any(path.startswith(os.path.join(real, "")) for path in self._visited):
            return False
        try:
            return any(name.endswith(".py") for name in os.listdir(real))
        except OSError:
            return False


def _is_generated(folder: str, entries: dict[str, os.DirEntry[str]], start: str) -> bool:
    """An environment is known by its contents, and a build folder by its place: either name may be a package's."""
    if any(mark in entries for mark in ENVIRONMENT_MARKS):
        return True
    parent, name = os.path.split(folder)
    return name in _BUILD_FOLDERS and "__init__.py" not in entries and _is_top(Path(parent), start)


def _is_top(folder: Path, start: str) -> bool:
    return is_project(folder) or (str(folder) == start and not any(map(is_project, enclosing_folders(folder))))


def _is_link(entry: os.DirEntry[str]) -> bool:
    if sys.platform == "win32" and entry.stat(follow_symlinks=False).st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT:
        return True
    return entry.is_symlink()


def _is_source(path: str, name: str) -> bool:
    if "." not in name:
        return _has_python_shebang(path)
    # macOS keeps a file's attributes in "._name" on foreign disks.
    return name.lower().endswith(_SUFFIXES) and not name.startswith("._")


def _has_python_shebang(path: str) -> bool:
    try:
        with open(path, "rb", buffering=0) as file:
            return _SHEBANG.match(file.read(256)) is not None
    except OSError:
        return False
