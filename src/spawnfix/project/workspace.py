"""A project as read from disk: everything that the analysis and the codemods start from."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from spawnfix.project.cache import CacheFile
from spawnfix.project.documents import Document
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
