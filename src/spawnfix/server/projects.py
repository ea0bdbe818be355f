"""A `Session` for each project that has an open file, kept up to date with the buffers and the disk."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Set
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from spawnfix.engine import Session
from spawnfix.engine.sightings import Depth, Sighting
from spawnfix.project.loading import load_workspace, problem_finding, with_contents
from spawnfix.project.roots import INSTALL_FOLDERS, find_root, has, is_too_wide
from spawnfix.project.text import Unreadable
from spawnfix.project.workspace import Workspace
from spawnfix.results import Finding


@lru_cache(maxsize=1024)
def project_of(file: Path) -> Path | None:
    """What the command would be given to check the project. None for a library's file, which is not the user's."""
    if any(above.name in INSTALL_FOLDERS or _is_standard_library(above) for above in file.parents):
        return None
    root = find_root(file.parent)
    return file if is_too_wide(root) else root


def _is_standard_library(folder: Path) -> bool:
    return has(folder, "os.py") and has(folder, "site.py")


class Project:
    def __init__(self, path: Path, buffers: Mapping[Path, bytes]) -> None:
        self._path = path
        self._saved = self._load(buffers)
        self._overlaid: Set[Path] = frozenset()
        self._unparsed: dict[Path, Finding] = {}
        """The buffers that are not Python just now. The session has their last text that was, if any."""
        self.session = Session(self._saved)

    def update(self, buffers: Mapping[Path, bytes], *, reread: bool) -> None:
        """`reread` says that files may have changed on disk. The settings are watched for editors that do not say."""
        old = workspace = self.session.workspace
        if reread or self._overlaid - buffers.keys() or self._stamps != _stamps(self._saved):
            workspace = self._saved = self._load(buffers)
        self._overlaid, self._unparsed = frozenset(buffers), {}
        for path, data in buffers.items():
            try:
                workspace = workspace if self._is_left_out(path) else with_contents(workspace, path, data)
            except Unreadable as problem:
                self._unparsed[path] = problem_finding(path, problem)
        if replace(workspace, is_named=old.is_named) != old:
            self.session.update(workspace)

    def _load(self, buffers: Mapping[Path, bytes]) -> Workspace:
        # Whatever the settings say, an unsafe fix is made only when the user picks it.
        own = {path: data for path, data in buffers.items() if path == self._path}
        workspace = load_workspace(self._path, unsafe_fixes=False, buffers=own)
        self._stamps = _stamps(workspace)
        return workspace

    def _is_left_out(self, file: Path) -> bool:
        names = (str(file), *(os.path.join(folder, "") for folder in file.parents))
        return any(name in self._saved.skipped for name in names)

    def look(self, files: Set[Path], depth: Depth, should_stop: Callable[[], bool]) -> list[Sighting]:
        readable = frozenset(file for file in files if file not in self._unparsed and not self._is_left_out(file))
        found = self.session.look(readable, depth, should_stop) if readable else []
        reports_in = self._saved.settings.reports_in
        problems = (each for file, each in self._unparsed.items() if file in files and reports_in(file, each.code))
        return found + [Sighting(problem, (), {problem.location.path}) for problem in problems]

    def is_current(self, file: Path) -> bool:
        """Whether places that the session gives in this file are places in its buffer."""
        return file not in self._unparsed


def _stamps(workspace: Workspace) -> list[tuple[int, int] | None]:
    settings = workspace.settings
    files = [workspace.root / "pyproject.toml", settings.folder / "pyproject.toml", settings.baseline]
    return [_stamp(file) for file in files if file]


def _stamp(file: Path) -> tuple[int, int] | None:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size
