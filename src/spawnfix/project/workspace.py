"""A project as read from disk: everything that the analysis and the codemods start from."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from spawnfix.project.baseline import Baseline
from spawnfix.project.cache import CacheFile
from spawnfix.project.documents import Document
from spawnfix.project.environment import Environment
from spawnfix.project.observed import Observed
from spawnfix.project.settings import Settings
from spawnfix.results import Finding
from spawnfix.syntax.index import Index
from spawnfix.syntax.module import Module


@dataclass(frozen=True)
class Source:
    document: Document
    index: Index

    def module(self) -> Module:
        return Module(self.document, self.index)


@dataclass(frozen=True)
class Unread:
    """A file or folder that could not be read."""

    cause: str
    data: bytes | None
    """The file's bytes, if only their meaning is unknown."""


@dataclass(frozen=True)
class Workspace:
    root: Path
    sources: Mapping[Path, Source]
    """Every readable file of the project, by absolute path, in sorted order."""
    problems: tuple[Finding, ...]
    """An SF9xx finding for each named file that could not be read."""
    settings: Settings
    is_named: Callable[[Path], bool]
    """Whether the user named this file or a folder above it. Only such files are edited."""
    result_cache: CacheFile | None = None
    """Where findings are kept for the next run."""
    unread: Mapping[Path, Unread] = field(default_factory=dict)
    """All that could not be read, named or not."""
    skipped: Mapping[str, str] = field(default_factory=dict)
    """The source files and the folders that are ignored or excluded, with the cause. A folder ends in a separator."""
    links: Mapping[str, str] = field(default_factory=dict)
    """For each link whose target is read under another name, that name."""
    projects: tuple[str, ...] = ()
    """The folders that have a project file or a repository of their own."""
    baseline: Baseline = field(default_factory=Baseline)
    environment: Environment | None = None
    answer_cache: CacheFile | None = None
    """Where what was read from the environment's packages is kept."""
    observed: Observed = field(default_factory=Observed)


def list_sources(folder: str) -> list[str]:
    """The modules and folders in a skipped folder, in the form of `Workspace.skipped`."""
    try:
        with os.scandir(folder) as entries:
            paths = [entry.path + os.sep * entry.is_dir() for entry in entries]
    except OSError:
        return []
    return sorted(path for path in paths if path.endswith((".py", os.sep)))
