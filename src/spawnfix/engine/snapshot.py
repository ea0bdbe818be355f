"""The project's contents at one moment, with their analysis."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from spawnfix.analysis.analysis import Analysis, Search
from spawnfix.analysis.checks.culprits import Culprit
from spawnfix.analysis.imports.resolution import LastResolution
from spawnfix.analysis.queries import Queries
from spawnfix.fixes.planner import Planner
from spawnfix.project.workspace import Workspace
from spawnfix.results import Note
from spawnfix.syntax.module import Module


class Snapshot:
    def __init__(
        self, workspace: Workspace, focus: frozenset[Path] | None = None, kept: Mapping[Path, Module] = {}
    ) -> None:
        self.workspace = workspace
        self.focus = focus
        """The files to answer for; None for all that the user named."""
        self.modules = {path: kept.get(path) or source.module() for path, source in workspace.sources.items()}
        self.named: dict[Path, bool] = {}
        """Each answer of `is_named` so far. The result cache holds for as long as these do."""
        self.crash: Exception | None = None
        """What stopped the search for culprits as a whole."""
        self.starts: Set[Path] | None = None
        """The files whose constructs and launches are followed; None for all that can bear on the focus."""
        self.notes: Sequence[Note] = ()
        """What an earlier search has noted about the files that this one does not start from."""
        self.visitors: Mapping[Path, Set[Path]] = {}
        """What it has learnt of `Queries.find_visitors`."""
        self._last_resolution = LastResolution()

    def of(
        self, workspace: Workspace, focus: frozenset[Path] | None = None, parsed: Mapping[Path, Module] = {}
    ) -> Snapshot:
        """Another snapshot, which shares the modules whose contents are the same. `parsed` has some of the others."""
        old, new = self.workspace.sources, workspace.sources
        same = (path for path in old if path in new and old[path].document.data == new[path].document.data)
        other = Snapshot(workspace, focus, {path: self.modules[path] for path in same} | dict(parsed))
        other._last_resolution = self._last_resolution
        return other

    def narrowed(
        self, starts: Set[Path], notes: Sequence[Note] = (), visitors: Mapping[Path, Set[Path]] = {}
    ) -> Snapshot:
        """The same contents and the same analysis, with a search that starts only from these files."""
        other = Snapshot(self.workspace, self.focus, self.modules)
        other.starts, other.notes, other.visitors = starts, notes, visitors
        other.analysis, other._last_resolution = self.analysis, self._last_resolution
        return other

    def is_named(self, path: Path) -> bool:
        if path not in self.named:
            self.named[path] = self.workspace.is_named(path)
        return self.named[path]

    def is_in_focus(self, path: Path) -> bool:
        return self.is_named(path) if self.focus is None else path in self.focus

    @cached_property
    def files_in_focus(self) -> frozenset[Path]:
        return frozenset(
            filter(self.is_named, self.modules) if self.focus is None else self.modules.keys() & self.focus
        )

    @cached_property
    def analysis(self) -> Analysis:
        analysis = Analysis(replace(self.workspace, is_named=self.is_in_focus), self.modules)
        analysis.inference.imports.last_resolution = self._last_resolution
        return analysis

    @cached_property
    def search(self) -> Search:
        analysis, starts = self.analysis, self.starts
        try:
            if starts is None:
                return analysis.everything
            return Search(analysis, [module for path, module in analysis.program.modules.items() if path in starts])
        except Exception as error:
            self.crash = error
            return Search(analysis, [])

    @cached_property
    def queries(self) -> Queries:
        return Queries(self.analysis, self.search, self.visitors)

    @cached_property
    def planner(self) -> Planner:
        return Planner(self.queries)

    @property
    def is_searched(self) -> bool:
        return "culprits" in vars(self)

    @cached_property
    def culprits(self) -> list[Culprit]:
        search = self.search
        try:
            return search.culprits
        except Exception as error:  # The analysis contains the faults that it can lay at one file's door.
            self.crash = error
            return []
